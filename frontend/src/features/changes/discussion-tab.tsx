import { Group, Stack, Text, Textarea } from "@mantine/core";
import type { ChangeOut, EventKind, EventOut } from "@/shared/api/schema";
import { useDraft } from "@/shared/lib/draft";
import { useAccess } from "@/shared/session/access";
import { GuardedButton } from "@/shared/ui/guarded-button";
import { Panel, Row } from "@/shared/ui/panel";
import { ErrorNotice } from "@/shared/ui/states";
import { Dim, Sentence } from "@/shared/ui/text";
import { Time } from "@/shared/ui/time";
import { about, useComment } from "./api";

const DEEDS: Record<EventKind, string> = {
  proposed: "proposed this change",
  edited: "edited it",
  commented: "commented",
  approved: "approved it",
  self_approved: "approved their own change",
  changes_requested: "requested changes",
  approval_voided: "voided the approval",
  waived: "waived a finding",
  waiver_withdrawn: "withdrew a waiver",
  rolled_out: "rolled it out",
  closed: "closed it",
};

const Event = ({ author, kind, created_at, body }: EventOut) => (
  <Row>
    <Text>
      <b style={{ fontWeight: 600 }}>{author}</b> {DEEDS[kind]}{" "}
      <Dim>
        · <Time at={created_at} />
      </Dim>
    </Text>
    {body && (
      <Text mt={4} style={{ whiteSpace: "pre-wrap" }}>
        <Sentence>{body}</Sentence>
      </Text>
    )}
  </Row>
);

export function DiscussionTab({ change }: { change: ChangeOut }) {
  const { user, lacks } = useAccess();
  const { draft: body = "", keep, discard } = useDraft<string>(user.id, `comment.${change.id}`);
  const comment = useComment();
  return (
    <Stack maw={820}>
      <Panel flush>
        {change.events.map((event) => (
          <Event key={event.id} {...event} />
        ))}
      </Panel>
      <Textarea
        aria-label="Comment"
        placeholder="Write a comment"
        autosize
        minRows={3}
        readOnly={comment.isPending}
        value={body}
        onChange={(event) => keep(event.currentTarget.value)}
      />
      <ErrorNotice title="Not sent" error={comment.error} />
      <Group justify="flex-end">
        <GuardedButton
          missing={[lacks("author", change.team_id), !body.trim() && "Write something first."]}
          loading={comment.isPending}
          onClick={() =>
            comment.mutate({ params: about(change), body: { body } }, { onSuccess: discard })
          }
        >
          Comment
        </GuardedButton>
      </Group>
    </Stack>
  );
}
