import type { LibraryVersionRef, RevisionRef } from "@/shared/api/schema";
import { TextLink } from "@/shared/ui/links";

export function RevisionLink({ revision: { profile, number } }: { revision: RevisionRef }) {
  return (
    <TextLink
      to="/profiles/$id"
      params={{ id: profile.id }}
      search={{ tab: "history", revision: String(number) }}
    >
      {profile.name} <span style={{ whiteSpace: "nowrap" }}>r{number}</span>
    </TextLink>
  );
}

export const libraryLabel = ({ library, number }: LibraryVersionRef) =>
  `${library.name} v${number}`;

export function LibraryLink({ version }: { version: LibraryVersionRef }) {
  return (
    <TextLink to="/libraries/$id" params={{ id: version.id }}>
      {libraryLabel(version)}
    </TextLink>
  );
}
