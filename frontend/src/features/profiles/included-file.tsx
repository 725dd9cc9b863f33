import { Anchor, Modal, Stack } from "@mantine/core";
import type { Reference } from "@/shared/editor/assistance";
import { LibraryFile } from "@/shared/policy/library-file";

export interface Location {
  file: string;
  line?: number;
  column?: number;
}

interface Props {
  at: Location;
  versionId: string;
  paths: string[];
  onFollow: (reference: Reference) => void;
  onOpen: (at: Location | undefined) => void;
}

/** A library file, or the files of an included folder, over the editor. */
export function IncludedFile({ at, versionId, paths, onFollow, onOpen }: Props) {
  const inside = paths.filter((path) => path.startsWith(at.file.replace(/\/?$/, "/")));
  return (
    <Modal opened size={900} title={at.file} onClose={() => onOpen(undefined)}>
      {inside.length > 0 ? (
        <Stack gap={4} align="flex-start">
          {inside.map((file) => (
            <Anchor key={file} component="button" onClick={() => onOpen({ file })}>
              {file}
            </Anchor>
          ))}
        </Stack>
      ) : (
        <LibraryFile
          versionId={versionId}
          path={at.file}
          line={at.line}
          height="65vh"
          onFollow={onFollow}
        />
      )}
    </Modal>
  );
}
