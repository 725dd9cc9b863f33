import { Button, Modal, Stack } from "@mantine/core";
import { useState } from "react";
import type { DenialOut, Outcome } from "@/shared/api/schema";
import { NodeLink } from "@/shared/fleet/statuses";
import { usePage } from "@/shared/lib/url-state";
import { LAYERS } from "@/shared/policy/statuses";
import { DataTable, Pager } from "@/shared/ui/data-table";
import { TextLink } from "@/shared/ui/links";
import { Facts } from "@/shared/ui/panel";
import { Empty, Loaded } from "@/shared/ui/states";
import { type Status, StatusBadge } from "@/shared/ui/status-badge";
import { CopyBlock, Dim, Hint, Mono } from "@/shared/ui/text";
import { ExactTime, Time } from "@/shared/ui/time";
import { useDenials } from "./api";

const OUTCOMES: Record<Outcome, Status> = {
  denied: { label: "Denied", tone: "bad" },
  allowed: { label: "Would deny", tone: "warn", meaning: "Audit mode let it through." },
  audit: { label: "Logged", tone: "neutral", meaning: "A rule allows it and asks for a record." },
  other: { label: "Other", tone: "neutral" },
};

function RawRecord({ denial, onClose }: { denial: DenialOut; onClose: () => void }) {
  const fields = Object.entries(denial.fields).map(([name, value]) => [
    name,
    <Mono key={name}>{value}</Mono>,
  ]);
  return (
    <Modal opened size="xl" title="Audit record" onClose={onClose}>
      <Stack>
        <CopyBlock label="Raw record" text={denial.raw} />
        <Facts
          facts={{
            First: <ExactTime at={denial.first_at} />,
            Last: denial.count > 1 && <ExactTime at={denial.last_at} />,
            Layer: denial.layer && LAYERS[denial.layer].label,
          }}
        />
        <Facts facts={Object.fromEntries(fields)} />
      </Stack>
    </Modal>
  );
}

function Where({ container, node, fields }: DenialOut) {
  return (
    <>
      {container ? (
        <TextLink to="/containers/$id" params={{ id: container.id }}>
          {container.name}
        </TextLink>
      ) : (
        <Dim>Profile {fields.profile ?? "unknown"}</Dim>
      )}
      <Hint>
        on <NodeLink node={node} />
      </Hint>
    </>
  );
}

interface Props {
  containerId?: string;
  nodeId?: string;
  /** Only this many of the newest, with no pages. */
  newest?: number;
}

/** Panel rows with denials as they arrive. */
export function DenialTable({ containerId, nodeId, newest }: Props) {
  const { range } = usePage();
  const query = useDenials({
    container_id: containerId,
    node_id: nodeId,
    ...(newest ? { limit: newest } : range),
  });
  // Held here, so that an open record stays while newer ones push its row off the page.
  const [opened, setOpened] = useState<DenialOut>();
  return (
    <Loaded query={query}>
      {({ items, total }) => (
        <>
          <DataTable
            items={items}
            rowKey={(denial) => denial.id}
            empty={<Empty title="No denials reported">They appear here as they arrive.</Empty>}
            columns={[
              { title: "When", tight: true, cell: (denial) => <Time at={denial.last_at} /> },
              {
                title: "Result",
                tight: true,
                cell: ({ result }) => <StatusBadge {...OUTCOMES[result]} />,
              },
              !containerId && { title: "Container", cell: (denial) => <Where {...denial} /> },
              {
                title: "Access",
                cell: ({ operation, target, fields }) => (
                  <>
                    <Dim>{operation}</Dim> <Mono>{target}</Mono>{" "}
                    {fields.denied_mask && <Dim>({fields.denied_mask})</Dim>}
                  </>
                ),
              },
              { title: "Program", cell: ({ fields }) => <Mono>{fields.comm}</Mono> },
              { title: "Times", tight: true, cell: ({ count }) => count.toLocaleString() },
              {
                title: "",
                tight: true,
                cell: (denial) => (
                  <Button variant="subtle" size="compact-sm" onClick={() => setOpened(denial)}>
                    Raw record
                  </Button>
                ),
              },
            ]}
          />
          {!newest && <Pager total={total} />}
          {opened && <RawRecord denial={opened} onClose={() => setOpened(undefined)} />}
        </>
      )}
    </Loaded>
  );
}
