import { lazy, Suspense } from "react";
import { Loading } from "@/shared/ui/states";
import type { DiffProps, EditorProps } from "./types";

const MonacoEditor = lazy(() => import("./monaco-editor"));
const MonacoDiff = lazy(() => import("./monaco-diff"));

export function CodeEditor(props: EditorProps) {
  return (
    <div style={{ height: props.height }}>
      <Suspense fallback={<Loading />}>
        <MonacoEditor {...props} height="100%" />
      </Suspense>
    </div>
  );
}

export function TextDiff(props: DiffProps) {
  return (
    <Suspense fallback={<Loading />}>
      <MonacoDiff {...props} />
    </Suspense>
  );
}
