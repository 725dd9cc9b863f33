import type { Combination, NodeGroupLimits, Note } from "@/shared/api/schema";
import { NodeLink } from "@/shared/fleet/statuses";
import { count } from "@/shared/lib/format";
import { LayersText } from "@/shared/policy/binding";
import { NoteRow } from "@/shared/policy/notes";
import { Rule } from "@/shared/policy/rule";
import { LEVELS } from "@/shared/policy/statuses";
import { Few } from "@/shared/ui/few";
import { Fold, Panel } from "@/shared/ui/panel";
import { Separated } from "@/shared/ui/separated";
import { Dim } from "@/shared/ui/text";

const Notes = ({ notes }: { notes: Note[] }) => (
  <Few items={notes} limit={8} inRows>
    {({ severity, message, help, source }, index) => (
      <NoteRow key={index} status={LEVELS[severity]} message={message} help={help}>
        {source && <Rule source={source} />}
      </NoteRow>
    )}
  </Few>
);

const Nodes = ({ description, node_count, nodes }: NodeGroupLimits) => (
  <>
    on {count(node_count, "node")} with {description}:{" "}
    <Separated items={nodes}>{(node) => <NodeLink node={node} />}</Separated>
    {node_count > nodes.length && ", …"}
  </>
);

interface Props {
  notes: Note[];
  combinations: Combination[];
}

export function LimitsPanel({ notes, combinations }: Props) {
  const groups = combinations
    .flatMap(({ id, layers, notes: everywhere, limits }) => [
      { key: id, layers, notes: everywhere, where: <>on every node</> },
      ...limits.map((group, index) => ({
        key: id + index,
        layers,
        notes: group.notes,
        where: <Nodes {...group} />,
      })),
    ])
    .filter((group) => group.notes.length > 0);
  if (notes.length === 0 && groups.length === 0) return null;
  return (
    <Panel
      flush
      title="Where it will not hold"
      hint="From the features that nodes report, and the containers that run now."
    >
      <Notes notes={notes} />
      {groups.map((group) => (
        <Fold
          key={group.key}
          startOpen={groups.length <= 3 || group.notes.some(({ severity }) => severity === "error")}
          summary={
            <>
              <LayersText {...group.layers} /> <Dim>{group.where}</Dim>
            </>
          }
        >
          <Notes notes={group.notes} />
        </Fold>
      ))}
    </Panel>
  );
}
