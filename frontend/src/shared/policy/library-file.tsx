import { CodeEditor } from "@/shared/editor/editor";
import type { EditorProps } from "@/shared/editor/types";
import { Loaded } from "@/shared/ui/states";
import { useLibraryFile } from "./api";

interface Props extends Pick<EditorProps, "height" | "line" | "onFollow"> {
  versionId: string;
  path: string;
}

export function LibraryFile({ versionId, path, ...editor }: Props) {
  return (
    <Loaded query={useLibraryFile(versionId, path)}>
      {({ text }) => (
        <CodeEditor key={versionId + path} label={path} value={text} readOnly {...editor} />
      )}
    </Loaded>
  );
}
