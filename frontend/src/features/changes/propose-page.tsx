import { useNavigate, useParams } from "@tanstack/react-router";
import { useState } from "react";
import type { ChangeOut } from "@/shared/api/schema";
import { useAccess } from "@/shared/session/access";
import { ButtonLink, TextLink } from "@/shared/ui/links";
import { Page } from "@/shared/ui/page";
import { Loaded } from "@/shared/ui/states";
import { about, useChange, useEditChange, usePropose, useStartingPoint } from "./api";
import { formOf, startingForm, toRequest } from "./proposal";
import { ProposalEditor } from "./proposal-editor";
import { reasons } from "./states";

function useThenOpen() {
  const navigate = useNavigate();
  return {
    onSuccess: ({ id }: ChangeOut) =>
      void navigate({ to: "/changes/$id", params: { id }, replace: true }),
  };
}

export function ProposePage() {
  const { lacks } = useAccess();
  const propose = usePropose();
  const thenOpen = useThenOpen();
  return (
    <Page
      title="Propose a change"
      parent={<TextLink to="/changes">Changes</TextLink>}
      description="You get its report next. Nothing reaches a node before it is approved."
    >
      <Loaded query={useStartingPoint()}>
        {(start) => (
          <ProposalEditor
            initial={startingForm(start)}
            submitLabel="Propose"
            cancel={
              <ButtonLink variant="default" to="/changes">
                Cancel
              </ButtonLink>
            }
            missing={[lacks("author")]}
            mutation={propose}
            onSubmit={(form) => propose.mutate({ body: toRequest(form) }, thenOpen)}
          />
        )}
      </Loaded>
    </Page>
  );
}

function EditChange({ change }: { change: ChangeOut }) {
  // The version that the form was filled from, so that someone else's edit is not overwritten.
  const [version] = useState(change.version);
  const edit = useEditChange();
  const thenOpen = useThenOpen();
  const back = { to: "/changes/$id", params: { id: change.id } } as const;
  return (
    <Page
      title={`Edit change #${change.number}`}
      parent={<TextLink {...back}>{change.title}</TextLink>}
      description="Saving starts a new report and voids any approval."
    >
      <ProposalEditor
        initial={formOf(change)}
        submitLabel="Save"
        cancel={
          <ButtonLink variant="default" {...back}>
            Cancel
          </ButtonLink>
        }
        missing={reasons(change.obstacles.edit)}
        mutation={edit}
        onSubmit={(form) =>
          edit.mutate({ params: about(change), body: { ...toRequest(form), version } }, thenOpen)
        }
      />
    </Page>
  );
}

export function EditChangePage() {
  const { id } = useParams({ from: "/changes/$id/edit" });
  return <Loaded query={useChange(id)}>{(change) => <EditChange change={change} />}</Loaded>;
}
