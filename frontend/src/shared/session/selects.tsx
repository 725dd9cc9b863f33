import { NativeSelect } from "@mantine/core";
import type { Role } from "@/shared/api/schema";
import { capitalise } from "@/shared/lib/format";
import { ROLES, useAccess } from "./access";

interface TeamProps {
  /** Offers the teams in which the user has this role. */
  needs: Role;
  value: string | undefined;
  onChange: (teamId: string) => void;
}

/** Shows nothing where there is no choice. */
export function TeamSelect({ needs, value, onChange }: TeamProps) {
  const teams = useAccess().teamsWith(needs);
  if (teams.length < 2) return null;
  return (
    <NativeSelect
      label="Team"
      data={teams.map(({ id, name }) => ({ value: id, label: name }))}
      value={value}
      onChange={(event) => onChange(event.currentTarget.value)}
    />
  );
}

export function useDefaultTeam(needs: Role): string | undefined {
  const teams = useAccess().teamsWith(needs);
  return (teams.find((team) => team.is_platform) ?? teams[0])?.id;
}

interface RoleProps {
  /** Whose role it is, in a table row that has no room for a label. */
  of?: string;
  value: Role;
  onChange: (role: Role) => void;
}

export function RoleSelect({ of, value, onChange }: RoleProps) {
  return (
    <NativeSelect
      {...(of
        ? { "aria-label": `Role of ${of}`, size: "xs", w: 120 }
        : { label: "Role", description: ROLES[value] })}
      data={Object.keys(ROLES).map((role) => ({ value: role, label: capitalise(role) }))}
      value={value}
      onChange={(event) => onChange(event.currentTarget.value as Role)}
    />
  );
}
