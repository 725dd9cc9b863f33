import { Group } from "@mantine/core";
import type { BindingOut, BindingRef, Layers, SelectorOutput } from "@/shared/api/schema";
import { labelsToList } from "@/shared/lib/labels";
import { TextLink } from "@/shared/ui/links";
import { Separated } from "@/shared/ui/separated";
import { StatusBadge } from "@/shared/ui/status-badge";
import { Dim, Mono, Tag } from "@/shared/ui/text";
import { RevisionLink } from "./references";
import { MODES } from "./statuses";

export function SelectorText({ selector }: { selector: SelectorOutput }) {
  const conditions = [
    { what: "name", values: selector.names, word: " or " },
    { what: "image", values: selector.images, word: " or " },
    { what: "label", values: labelsToList(selector.labels), word: " and " },
    { what: "namespace", values: selector.namespaces, word: " or " },
    { what: "node", values: labelsToList(selector.node_labels), word: " and " },
  ].filter(({ values }) => values?.length);
  if (conditions.length === 0) return "Every container on every node";
  return conditions.map(({ what, values = [], word }) => (
    <div key={what}>
      <Dim>{what}</Dim>{" "}
      <Separated items={values} by={word}>
        {(value) => <Mono>{value}</Mono>}
      </Separated>
    </div>
  ));
}

export const ModeBadges = ({ mode, own_namespace }: Pick<BindingOut, "mode" | "own_namespace">) => (
  <Group gap={4}>
    <StatusBadge {...MODES[mode]} />
    {own_namespace && <Tag>Own namespace</Tag>}
  </Group>
);

export const BindingLinks = ({ bindings }: { bindings: BindingRef[] }) => (
  <Separated items={bindings}>
    {({ name }) => (
      <TextLink to="/bindings" search={{ q: name }}>
        {name}
      </TextLink>
    )}
  </Separated>
);

export const HostLinks = ({ hosts }: Pick<Layers, "hosts">) => (
  <Separated items={hosts} by=" and ">
    {(host) => <RevisionLink revision={host} />}
  </Separated>
);

export const LayersText = ({ container, hosts }: Layers) => (
  <>
    {container ? (
      <>
        <RevisionLink revision={container} /> under{" "}
      </>
    ) : (
      "Only the host layer, "
    )}
    <HostLinks hosts={hosts} />
  </>
);
