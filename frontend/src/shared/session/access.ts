import { createContext, use } from "react";
import type { Role, SessionOut, UserRef } from "@/shared/api/schema";

export const ROLES: Record<Role, string> = {
  viewer: "Reads everything of the team",
  author: "Also edits profiles and proposes changes",
  approver: "Also approves changes and rolls them out",
  admin: "Also manages the team",
};

const rank = (role: Role) => Object.keys(ROLES).indexOf(role);

/** What the signed-in user may do. Each `lacks...` gives the reason why not, or nothing. */
export function accessOf(user: UserRef, { teams, is_platform_admin }: SessionOut) {
  const teamsWith = (role: Role) => teams.filter((team) => rank(team.role) >= rank(role));
  const where = (place: string) => (teams.length === 1 && teams[0]?.is_platform ? "" : place);
  const needs = (role: Role, place: string) => `This needs the ${role} role${where(place)}.`;
  return {
    user,
    teams,
    teamsWith,
    isPlatformAdmin: is_platform_admin,
    /** Teams are mentioned only to someone who has several. */
    hasTeams: teams.length > 1,
    teamName: (id: string | null) => teams.find((team) => team.id === id)?.name ?? "Another team",
    lacks: (role: Role, teamId?: string) =>
      teamsWith(role).some(({ id }) => teamId === undefined || id === teamId)
        ? undefined
        : needs(role, teamId ? " in the team that owns it" : ""),
    lacksOnPlatform: (role: Role) =>
      teamsWith(role).some((team) => team.is_platform)
        ? undefined
        : needs(role, " in the platform team"),
  };
}

export type Access = ReturnType<typeof accessOf>;

export const AccessContext = createContext<Access | undefined>(undefined);

export function useAccess(): Access {
  const access = use(AccessContext);
  if (!access) throw new Error("this screen needs a signed-in user");
  return access;
}
