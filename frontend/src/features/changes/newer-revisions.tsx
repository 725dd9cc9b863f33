import type { ChangeOut } from "@/shared/api/schema";
import { RevisionLink } from "@/shared/policy/references";
import { GuardedButton } from "@/shared/ui/guarded-button";
import { Notice } from "@/shared/ui/notice";
import { ErrorNotice } from "@/shared/ui/states";
import { about, useEditChange, useNewerHeads } from "./api";
import { formOf, toRequest, withRevision } from "./proposal";
import { reasons } from "./states";

/** Each profile costs a request. A larger change is updated in its form. */
const WATCHED_PROFILES = 20;

/** A change names exact revisions, so a fix saved in the editor has to be brought into it. */
export function NewerRevisions({ change }: { change: ChangeOut }) {
  const heads = useNewerHeads(change.proposed_revisions.slice(0, WATCHED_PROFILES));
  const edit = useEditChange();
  return (
    <>
      {heads.map((head) => {
        const body = { ...toRequest(withRevision(formOf(change), head)), version: change.version };
        const use = (
          <GuardedButton
            size="compact-sm"
            missing={reasons(change.obstacles.edit)}
            loading={edit.isPending}
            onClick={() => edit.mutate({ params: about(change), body })}
          >
            Use revision {head.number}
          </GuardedButton>
        );
        return (
          <Notice key={head.id} tone="info" action={use}>
            <RevisionLink revision={head} /> is newer than the revision in this change.
          </Notice>
        );
      })}
      <ErrorNotice error={edit.error} />
    </>
  );
}
