import { Button, Modal, NativeSelect, Stack, Text } from "@mantine/core";
import { useInputState } from "@mantine/hooks";
import { useState } from "react";
import type { CreatedEnrolmentToken } from "@/shared/api/schema";
import { labelsProblem, listToLabels } from "@/shared/lib/labels";
import { PagedTable } from "@/shared/ui/data-table";
import { FormDialog } from "@/shared/ui/form-dialog";
import { TextLink } from "@/shared/ui/links";
import { LabelList, LabelsInput } from "@/shared/ui/list-input";
import { Notice } from "@/shared/ui/notice";
import { Panel } from "@/shared/ui/panel";
import { ErrorNotice } from "@/shared/ui/states";
import { CopyBlock, Hint, Mono, Sentence } from "@/shared/ui/text";
import { Time } from "@/shared/ui/time";
import {
  useCreateEnrolmentToken,
  useEnrolmentToken,
  useRevokeEnrolmentToken,
  useUnusedTokens,
} from "./api";

const LIFETIMES = [
  { value: "60", label: "An hour" },
  { value: "1440", label: "A day" },
  { value: "10080", label: "A week" },
];

export function EnrolDialog({ onClose }: { onClose: () => void }) {
  const [labels, setLabels] = useState<string[]>([]);
  const [minutes, setMinutes] = useInputState("60");
  const create = useCreateEnrolmentToken();
  if (create.data) return <Command token={create.data} onClose={onClose} />;
  return (
    <FormDialog
      title="Enrol a node"
      submitLabel="Create the command"
      mutation={create}
      missing={[labelsProblem(labels)]}
      onSubmit={() =>
        create.mutate({ body: { labels: listToLabels(labels), expires_in_minutes: +minutes } })
      }
      onClose={onClose}
    >
      <LabelsInput
        label="Node labels"
        description="Optional. Bindings and team scopes select nodes by them."
        value={labels}
        onChange={setLabels}
      />
      <NativeSelect
        label="The command works for"
        data={LIFETIMES}
        value={minutes}
        onChange={setMinutes}
      />
    </FormDialog>
  );
}

function Command({ token, onClose }: { token: CreatedEnrolmentToken; onClose: () => void }) {
  const { data, error } = useEnrolmentToken(token.id);
  return (
    <Modal
      opened
      size="xl"
      title="Run this on the node"
      closeOnClickOutside={false}
      onClose={onClose}
    >
      <Stack gap="sm">
        <Text>
          The node needs AppArmor, Docker and the <Mono>stockade-agent</Mono> binary, which{" "}
          <Mono>make agent</Mono> builds. No container is restarted.
        </Text>
        <CopyBlock label="Enrolment command" text={token.command} />
        <Hint>
          It is shown only now, works for one node, and expires <Time at={token.expires_at} />.
        </Hint>
        {token.warning && (
          <Notice tone="warn">
            <Sentence>{token.warning}</Sentence>
          </Notice>
        )}
        <ErrorNotice error={error} />
        {data?.node_id ? (
          <Notice tone="good" title="The node has enrolled">
            <TextLink to="/nodes/$id" params={{ id: data.node_id }}>
              Open its page
            </TextLink>
          </Notice>
        ) : (
          <Notice tone="neutral">Waiting for the node. You can close this meanwhile.</Notice>
        )}
      </Stack>
    </Modal>
  );
}

export function UnusedTokens() {
  const tokens = useUnusedTokens();
  const revoke = useRevokeEnrolmentToken();
  if (!tokens.data?.total) return null;
  return (
    <Panel flush title="Enrolment commands not used yet">
      <ErrorNotice error={revoke.error} />
      <PagedTable
        query={tokens}
        pageName="tokens"
        rowKey={(token) => token.id}
        columns={[
          { title: "Created", cell: (token) => <Time at={token.created_at} /> },
          { title: "By", cell: (token) => token.author },
          { title: "Labels", cell: (token) => <LabelList labels={token.labels} /> },
          { title: "Expires", cell: (token) => <Time at={token.expires_at} /> },
          {
            title: "",
            tight: true,
            cell: ({ id }) => (
              <Button
                variant="subtle"
                size="compact-sm"
                onClick={() => revoke.mutate({ params: { path: { token_id: id } } })}
              >
                Withdraw
              </Button>
            ),
          },
        ]}
      />
    </Panel>
  );
}
