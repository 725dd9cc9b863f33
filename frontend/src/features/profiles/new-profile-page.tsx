import { Button, Group, TextInput } from "@mantine/core";
import { useNavigate } from "@tanstack/react-router";
import { useDraft } from "@/shared/lib/draft";
import { useLibraries } from "@/shared/policy/api";
import { useAccess } from "@/shared/session/access";
import { GuardedButton } from "@/shared/ui/guarded-button";
import { TextLink } from "@/shared/ui/links";
import { Page } from "@/shared/ui/page";
import { ErrorNotice } from "@/shared/ui/states";
import { useCreateProfile } from "./api";
import { type Destination, DestinationFields } from "./destination";
import { DraftState } from "./draft-state";
import { Workbench } from "./workbench";

interface NewDraft {
  name: string;
  text: string;
  to: Destination;
  libraryId?: string;
}

const BLANK: NewDraft = {
  name: "",
  to: { layer: "container" },
  text: `include <tunables/global>

profile app {
  include <abstractions/base>

  # Paste a profile over this one, or add rules here.
}
`,
};

export function NewProfilePage() {
  const { user, lacks } = useAccess();
  const { draft, stored, keep, discard } = useDraft<NewDraft>(user.id, "new-profile");
  const starter = useLibraries().data?.items.find((library) => library.is_starter);
  const create = useCreateProfile();
  const navigate = useNavigate();
  const { name, text, to, libraryId = starter?.versions[0]?.id } = draft ?? BLANK;
  const change = (changes: Partial<NewDraft>) => keep({ ...(draft ?? BLANK), ...changes });
  const missing = [lacks("author"), !name.trim() && "Give the profile a name."];

  function save() {
    if (missing.some(Boolean) || create.isPending) return;
    create.mutate(
      { body: { name, text, ...to, library_version_id: libraryId } },
      {
        onSuccess({ id }) {
          discard();
          void navigate({ to: "/profiles/$id", params: { id }, replace: true });
        },
      },
    );
  }

  return (
    <Page title="New profile" parent={<TextLink to="/profiles">Profiles</TextLink>}>
      <Group gap="sm" align="flex-end">
        <TextInput
          label="Name"
          w={280}
          value={name}
          onChange={(event) => change({ name: event.currentTarget.value })}
        />
        <DestinationFields value={to} onChange={(next) => change({ to: next })} />
      </Group>
      <ErrorNotice title="Not saved" error={create.error} />
      <Workbench
        name="this profile"
        layer={to.layer}
        text={text}
        libraryId={libraryId}
        onChange={change}
        onSave={save}
      >
        <DraftState unsaved={draft !== undefined} stored={stored} />
        {draft && (
          <Button variant="default" size="xs" onClick={discard}>
            Discard
          </Button>
        )}
        <GuardedButton size="xs" missing={missing} loading={create.isPending} onClick={save}>
          Create profile
        </GuardedButton>
      </Workbench>
    </Page>
  );
}
