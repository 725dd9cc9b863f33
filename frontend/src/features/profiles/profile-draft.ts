import { merge } from "node-diff3";
import type { ProfileOut, RevisionOut } from "@/shared/api/schema";
import { useDraft } from "@/shared/lib/draft";
import { useLatest } from "@/shared/lib/latest";
import { useAccess } from "@/shared/session/access";

export interface ProfileDraft {
  text: string;
  libraryId: string;
  /** The revision that the edit started from. */
  baseNumber: number;
}

const draftOf = ({ text, library_version, number }: RevisionOut): ProfileDraft => ({
  text,
  libraryId: library_version.id,
  baseNumber: number,
});

const sameContent = (one: ProfileDraft, other: ProfileDraft) =>
  one.text === other.text && one.libraryId === other.libraryId;

/** Both edits in one text. Lines that both touched stay between markers, which do not parse. */
export function mergeEdits(
  draft: ProfileDraft,
  base: RevisionOut,
  head: RevisionOut,
): ProfileDraft {
  const { result } = merge(draft.text.split("\n"), base.text.split("\n"), head.text.split("\n"), {
    label: { a: "your draft", b: `revision ${head.number}` },
  });
  const ownLibrary = draft.libraryId !== base.library_version.id;
  return {
    text: result.join("\n"),
    libraryId: ownLibrary ? draft.libraryId : head.library_version.id,
    baseNumber: head.number,
  };
}

export function useProfileDraft({ id, head }: ProfileOut) {
  const { draft, stored, keep, discard } = useDraft<ProfileDraft>(useAccess().user.id, id);
  const saved = draftOf(head);
  const unsaved = draft !== undefined && !sameContent(draft, saved);
  const content = unsaved ? draft : saved;

  function change(changes: Partial<ProfileDraft>) {
    const next = { ...content, ...changes };
    if (sameContent(next, saved)) discard();
    else keep(next);
  }

  const latest = useLatest({ draft, keep, discard });
  /** Whatever was typed while the save was under way stays a draft. */
  function markSaved(sent: ProfileDraft, revision: RevisionOut) {
    const now = latest.current;
    if (!now.draft || sameContent(now.draft, sent)) now.discard();
    else now.keep({ ...now.draft, baseNumber: revision.number });
  }

  const stale = content.baseNumber !== head.number;
  return { content, unsaved, stale, stored, change, discard, markSaved };
}

export type ProfileDraftState = ReturnType<typeof useProfileDraft>;
