import { useInterval } from "@mantine/hooks";
import { useState } from "react";
import { relativeTime } from "@/shared/lib/format";

export function Time({ at }: { at: string }) {
  const [now, setNow] = useState(Date.now);
  useInterval(() => setNow(Date.now()), 20_000, { autoInvoke: true });
  const date = new Date(at);
  return (
    <time dateTime={at} title={date.toLocaleString()} style={{ whiteSpace: "nowrap" }}>
      {relativeTime(date.getTime() - now)}
    </time>
  );
}

export function ExactTime({ at }: { at: string }) {
  return (
    <time dateTime={at} title={at} style={{ fontVariantNumeric: "tabular-nums" }}>
      {new Date(at).toLocaleString(undefined, { dateStyle: "medium", timeStyle: "medium" })}
    </time>
  );
}
