import { Group, Stack, Text, TextInput } from "@mantine/core";
import { useInputState } from "@mantine/hooks";
import { useState } from "react";
import type { TeamOut } from "@/shared/api/schema";
import { labelsProblem, labelsToList, listToLabels } from "@/shared/lib/labels";
import { useAccess } from "@/shared/session/access";
import { DialogButton, FormDialog } from "@/shared/ui/form-dialog";
import { LabelsInput, ListInput } from "@/shared/ui/list-input";
import { Panel } from "@/shared/ui/panel";
import { Loaded } from "@/shared/ui/states";
import { useCreateTeam, useEditTeam, useTeams } from "./api";
import { AddMember, Members } from "./members";

function describeScope({ is_platform, scope }: TeamOut): string {
  if (is_platform) return "Sees everything, and owns host profiles, libraries and nodes.";
  const labels = labelsToList(scope.node_labels).join(", ");
  const namespaces = scope.namespaces?.join(", ");
  const containers = namespaces ? `containers in the namespaces ${namespaces}` : "all containers";
  return `Sees ${containers} on ${labels ? `nodes labelled ${labels}` : "every node"}.`;
}

export function Teams() {
  const { lacks, lacksOnPlatform, isPlatformAdmin } = useAccess();
  const teamPanel = (team: TeamOut) => (
    <Panel
      key={team.id}
      flush
      title={team.name}
      hint={describeScope(team)}
      actions={
        <>
          {isPlatformAdmin && (
            <DialogButton
              variant="default"
              size="xs"
              dialog={(close) => <TeamForm team={team} onClose={close} />}
            >
              Edit
            </DialogButton>
          )}
          <DialogButton
            variant="default"
            size="xs"
            missing={[lacks("admin", team.id)]}
            dialog={(close) => <AddMember team={team} onClose={close} />}
          >
            Add member
          </DialogButton>
        </>
      }
    >
      <Members team={team} />
    </Panel>
  );
  return (
    <Stack>
      <Group justify="space-between">
        <Text c="dimmed">
          One team is enough until a group should see and confine only its own containers.
        </Text>
        <DialogButton
          missing={[lacksOnPlatform("admin")]}
          dialog={(close) => <TeamForm onClose={close} />}
        >
          New team
        </DialogButton>
      </Group>
      <Loaded query={useTeams()}>{({ items }) => items.map(teamPanel)}</Loaded>
    </Stack>
  );
}

function TeamForm({ team, onClose }: { team?: TeamOut; onClose: () => void }) {
  const [name, setName] = useInputState(team?.name ?? "");
  const [labels, setLabels] = useState(labelsToList(team?.scope.node_labels));
  const [namespaces, setNamespaces] = useState(team?.scope.namespaces ?? []);
  const create = useCreateTeam();
  const edit = useEditTeam();

  function submit() {
    const body = { name, scope: { node_labels: listToLabels(labels), namespaces } };
    if (team) edit.mutate({ params: { path: { team_id: team.id } }, body }, { onSuccess: onClose });
    else create.mutate({ body }, { onSuccess: onClose });
  }

  return (
    <FormDialog
      title={team ? `Edit ${team.name}` : "New team"}
      submitLabel={team ? "Save" : "Create"}
      mutation={team ? edit : create}
      missing={[labelsProblem(labels)]}
      onSubmit={submit}
      onClose={onClose}
    >
      <TextInput label="Name" required data-autofocus value={name} onChange={setName} />
      {!team?.is_platform && (
        <>
          <LabelsInput
            label="Node labels"
            description="The team sees nodes that carry all of these. Empty means every node."
            value={labels}
            onChange={setLabels}
          />
          <ListInput
            label="Kubernetes namespaces"
            description="Empty means every container on those nodes."
            placeholder="One a line"
            value={namespaces}
            onChange={setNamespaces}
          />
          {team && (
            <Text c="dimmed">Bindings in force keep the scope they were approved with.</Text>
          )}
        </>
      )}
    </FormDialog>
  );
}
