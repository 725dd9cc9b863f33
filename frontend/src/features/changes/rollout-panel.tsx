import type { RolloutNode } from "@/shared/api/schema";
import { CONNECTIONS, NodeLink, SyncBadge, SYNCS } from "@/shared/fleet/statuses";
import { PagedTable } from "@/shared/ui/data-table";
import { Panel } from "@/shared/ui/panel";
import { Empty } from "@/shared/ui/states";
import { StatusBadge } from "@/shared/ui/status-badge";
import { Block } from "@/shared/ui/text";
import { Time } from "@/shared/ui/time";
import { useRollout } from "./api";

const STATES: RolloutNode["state"][] = ["refused", "pending", "applied"];

export function RolloutPanel({ id }: { id: string }) {
  const query = useRollout(id);
  const rollout = query.data;
  return (
    <Panel
      flush
      title="Rollout"
      hint={
        rollout && (
          <>
            Generation {rollout.generation}, started by {rollout.actor}{" "}
            <Time at={rollout.created_at} />
          </>
        )
      }
      actions={STATES.filter((state) => rollout?.[state]).map((state) => (
        <StatusBadge
          key={state}
          {...SYNCS[state]}
          label={`${rollout?.[state].toLocaleString()} ${state}`}
        />
      ))}
    >
      <PagedTable
        query={query}
        pageName="nodes"
        rowKey={({ node }) => node.id}
        empty={
          <Empty title="No node had to change">
            A node that enrols later gets the bindings that select it.
          </Empty>
        }
        columns={[
          { title: "Node", cell: ({ node }) => <NodeLink node={node} /> },
          {
            title: "State",
            cell: ({ state, connection }) => <SyncBadge sync={state} connection={connection} />,
          },
          {
            title: "Connection",
            cell: ({ connection }) => <StatusBadge {...CONNECTIONS[connection]} />,
          },
          Boolean(rollout?.refused) && {
            title: "The agent says",
            cell: ({ error }) => error && <Block>{error}</Block>,
          },
        ]}
      />
    </Panel>
  );
}
