import { Modal, Radio, Stack, TextInput } from "@mantine/core";
import { useInputState } from "@mantine/hooks";
import { useState } from "react";
import type { LibraryImport, NodeOut } from "@/shared/api/schema";
import { count } from "@/shared/lib/format";
import { upload } from "@/shared/lib/upload";
import { LibraryLink } from "@/shared/policy/references";
import { useAccess } from "@/shared/session/access";
import { Few } from "@/shared/ui/few";
import { FilePicker } from "@/shared/ui/file-picker";
import { FormDialog } from "@/shared/ui/form-dialog";
import { Notice } from "@/shared/ui/notice";
import { SearchSelect } from "@/shared/ui/search-select";
import { Mono, Sentence } from "@/shared/ui/text";
import {
  useAskNode,
  useConnectedNodes,
  useNodeAnswer,
  useServerLibrary,
  useUploadLibrary,
} from "./api";

function Result({ result, onClose }: { result: LibraryImport; onClose: () => void }) {
  const { version, created, skipped } = result;
  return (
    <Modal opened size="lg" title={created ? "Imported" : "Nothing new"} onClose={onClose}>
      <Stack gap="sm">
        <Notice tone={created ? "good" : "neutral"}>
          <LibraryLink version={version} /> {created ? "holds" : "already holds these"}{" "}
          {count(version.file_count, "file")}.
        </Notice>
        {skipped.length > 0 && (
          <Notice tone="warn" title={`${count(skipped.length, "file")} left out`}>
            <Few items={skipped} limit={8}>
              {({ path, reason }, index) => (
                <div key={index}>
                  <Mono>{path}</Mono>: <Sentence>{reason}</Sentence>
                </div>
              )}
            </Few>
          </Notice>
        )}
      </Stack>
    </Modal>
  );
}

export function AddLibrary({ name: given = "", onClose }: { name?: string; onClose: () => void }) {
  const { isPlatformAdmin } = useAccess();
  const [name, setName] = useInputState(given);
  const [source, setSource] = useState("upload");
  const [files, setFiles] = useState<File[]>([]);
  const [node, setNode] = useState<NodeOut>();
  const uploading = useUploadLibrary();
  const fromServer = useServerLibrary();
  const ask = useAskNode();
  const answer = useNodeAnswer(ask.data?.id);

  const result = uploading.data ?? fromServer.data ?? answer.data?.result;
  if (result) return <Result result={result} onClose={onClose} />;

  const fromNode = {
    isPending: ask.isPending || answer.data?.state === "waiting",
    error: ask.error ?? answer.error ?? answer.data?.error,
  };
  function submit() {
    if (source === "upload") uploading.mutate(upload({ name }, files));
    else if (source === "server") fromServer.mutate({ body: { name } });
    else if (node) ask.mutate({ params: { path: { node_id: node.id } }, body: { name } });
  }
  const forAdmins = {
    disabled: !isPlatformAdmin,
    description: !isPlatformAdmin && "Needs the admin role",
  };
  return (
    <FormDialog
      title={given ? `New version of ${given}` : "Add a library"}
      size="lg"
      submitLabel="Import"
      mutation={{ upload: uploading, server: fromServer }[source] ?? fromNode}
      missing={[
        source === "upload" && files.length === 0 && "Choose what to upload.",
        source === "node" && !node && "Choose a node.",
      ]}
      onSubmit={submit}
      onClose={onClose}
    >
      {!given && <TextInput label="Name" required data-autofocus value={name} onChange={setName} />}
      <Radio.Group label="Take the files from" value={source} onChange={setSource}>
        <Stack gap="xs" mt={6}>
          <Radio value="upload" label="A folder or tarball of apparmor.d" />
          <Radio value="server" label="This server's /etc/apparmor.d" {...forAdmins} />
          <Radio value="node" label="A node's /etc/apparmor.d" {...forAdmins} />
        </Stack>
      </Radio.Group>
      {source === "upload" && <FilePicker files={files} onChange={setFiles} />}
      {source === "node" && (
        <SearchSelect
          label="Connected node"
          useSearch={useConnectedNodes}
          labelOf={({ hostname }) => hostname}
          value={node}
          onChange={setNode}
        />
      )}
    </FormDialog>
  );
}
