import { useLayoutEffect, useRef } from "react";

/** For a callback that runs after a request, when the value it closed over may be old. */
export function useLatest<Value>(value: Value) {
  const latest = useRef(value);
  useLayoutEffect(() => {
    latest.current = value;
  });
  return latest;
}
