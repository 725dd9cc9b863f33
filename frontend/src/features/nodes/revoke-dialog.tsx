import { Text, TextInput } from "@mantine/core";
import { useInputState } from "@mantine/hooks";
import type { NodeOut } from "@/shared/api/schema";
import { count } from "@/shared/lib/format";
import { FormDialog } from "@/shared/ui/form-dialog";
import { useContainerCount, useRevokeNode } from "./api";

export function RevokeDialog({ node, onClose }: { node: NodeOut; onClose: () => void }) {
  const [reason, setReason] = useInputState("");
  const containers = useContainerCount(node.id);
  const revoke = useRevokeNode();
  const request = { params: { path: { node_id: node.id } }, body: { reason } };
  return (
    <FormDialog
      title={`Revoke ${node.hostname}`}
      submitLabel="Revoke the node"
      danger
      confirmWord={node.hostname}
      mutation={revoke}
      onSubmit={() => revoke.mutate(request, { onSuccess: onClose })}
      onClose={onClose}
    >
      <Text>
        The node keeps enforcing the policy that it has, but gets no more changes, and stops
        reporting on its {containers ? count(containers, "container") : "containers"}. This cannot
        be undone: it would have to enrol anew.
      </Text>
      <TextInput label="Reason" required data-autofocus value={reason} onChange={setReason} />
    </FormDialog>
  );
}
