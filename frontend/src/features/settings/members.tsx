import { Button, TextInput } from "@mantine/core";
import { useInputState } from "@mantine/hooks";
import { useState } from "react";
import type { Role, TeamOut } from "@/shared/api/schema";
import { capitalise } from "@/shared/lib/format";
import { useAccess } from "@/shared/session/access";
import { RoleSelect } from "@/shared/session/selects";
import { DataTable } from "@/shared/ui/data-table";
import { FormDialog } from "@/shared/ui/form-dialog";
import { Empty, ErrorNotice, Loaded } from "@/shared/ui/states";
import { useMembers, useRemoveMember, useSetMember } from "./api";

export function Members({ team }: { team: TeamOut }) {
  const manages = !useAccess().lacks("admin", team.id);
  const set = useSetMember();
  const remove = useRemoveMember();
  const params = (username: string) => ({ path: { team_id: team.id, username } });
  return (
    <>
      <ErrorNotice error={set.error ?? remove.error} />
      <Loaded query={useMembers(team.id)}>
        {({ items }) => (
          <DataTable
            items={items}
            rowKey={({ user }) => user.id}
            empty={<Empty title="No members yet" />}
            columns={[
              { title: "Member", cell: ({ user }) => user.username },
              {
                title: "Role",
                tight: true,
                cell: ({ user: { username }, role }) =>
                  manages ? (
                    <RoleSelect
                      of={username}
                      value={role}
                      onChange={(next) =>
                        set.mutate({ params: params(username), body: { role: next } })
                      }
                    />
                  ) : (
                    capitalise(role)
                  ),
              },
              manages && {
                title: "",
                tight: true,
                cell: ({ user }) => (
                  <Button
                    variant="subtle"
                    size="compact-sm"
                    onClick={() => remove.mutate({ params: params(user.username) })}
                  >
                    Remove
                  </Button>
                ),
              },
            ]}
          />
        )}
      </Loaded>
    </>
  );
}

export function AddMember({ team, onClose }: { team: TeamOut; onClose: () => void }) {
  const [username, setUsername] = useInputState("");
  const [role, setRole] = useState<Role>("viewer");
  const set = useSetMember();
  const params = { path: { team_id: team.id, username: username.trim() } };
  return (
    <FormDialog
      title={`Add a member to ${team.name}`}
      submitLabel="Add"
      mutation={set}
      onSubmit={() => set.mutate({ params, body: { role } }, { onSuccess: onClose })}
      onClose={onClose}
    >
      <TextInput
        label="User name"
        description="Of an account that exists"
        required
        data-autofocus
        value={username}
        onChange={setUsername}
      />
      <RoleSelect value={role} onChange={setRole} />
    </FormDialog>
  );
}
