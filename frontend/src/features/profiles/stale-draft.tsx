import { Button, Group } from "@mantine/core";
import type { RevisionOut } from "@/shared/api/schema";
import { RevisionDiff } from "@/shared/policy/revision-diff";
import { Notice } from "@/shared/ui/notice";
import { Panel } from "@/shared/ui/panel";
import { Loaded } from "@/shared/ui/states";
import { useNumberedRevision } from "./api";
import { mergeEdits, type ProfileDraftState } from "./profile-draft";

export function StaleDraft({ head, draft }: { head: RevisionOut; draft: ProfileDraftState }) {
  const query = useNumberedRevision(head.profile.id, draft.content.baseNumber);
  return (
    <>
      <Notice
        tone="warn"
        title={`${head.author} saved revision ${head.number} while you were editing`}
      >
        Your draft is not saved, and is still in the editor below. Choose how to go on.
      </Notice>
      <Loaded query={query}>
        {(base) => (
          <Panel flush title="The other edit" hint={head.message}>
            <RevisionDiff beforeId={base.id} afterId={head.id} />
            <Group gap="xs" px="md" py="xs">
              <Button size="xs" onClick={() => draft.change(mergeEdits(draft.content, base, head))}>
                Merge it into my draft
              </Button>
              <Button
                size="xs"
                variant="default"
                onClick={() => draft.change({ baseNumber: head.number })}
              >
                Keep my draft without it
              </Button>
            </Group>
          </Panel>
        )}
      </Loaded>
    </>
  );
}
