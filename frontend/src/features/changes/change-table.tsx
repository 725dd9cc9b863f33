import type { ReactNode } from "react";
import type { ChangeSummary } from "@/shared/api/schema";
import { useAccess } from "@/shared/session/access";
import { type Column, DataTable, PagedTable } from "@/shared/ui/data-table";
import { TextLink } from "@/shared/ui/links";
import { Empty, Loaded } from "@/shared/ui/states";
import { StatusBadge } from "@/shared/ui/status-badge";
import { Dim } from "@/shared/ui/text";
import { Time } from "@/shared/ui/time";
import { type ChangeQuery, useChanges } from "./api";
import { STATES, WAITING } from "./states";

function useColumns(): (Column<ChangeSummary> | false)[] {
  const { hasTeams, teamName } = useAccess();
  return [
    {
      title: "Change",
      cell: ({ id, number, title }) => (
        <>
          <TextLink to="/changes/$id" params={{ id }} fw={500}>
            {title}
          </TextLink>{" "}
          <Dim>#{number}</Dim>
        </>
      ),
    },
    { title: "State", tight: true, cell: ({ state }) => <StatusBadge {...STATES[state]} /> },
    { title: "Author", cell: (change) => change.author },
    hasTeams && { title: "Team", cell: (change) => teamName(change.team_id) },
    { title: "Updated", tight: true, cell: (change) => <Time at={change.updated_at} /> },
  ];
}

export const ChangeTable = ({ query, empty }: { query: ChangeQuery; empty: ReactNode }) => (
  <PagedTable
    query={useChanges(query)}
    columns={useColumns()}
    rowKey={({ id }) => id}
    empty={empty}
  />
);

export function WaitingChanges() {
  const columns = useColumns();
  return (
    <Loaded query={useChanges({ state: WAITING, limit: 6 })}>
      {({ items }) => (
        <DataTable
          items={items}
          columns={columns}
          rowKey={({ id }) => id}
          empty={<Empty title="No change is waiting" />}
        />
      )}
    </Loaded>
  );
}
