import { Checkbox, Group } from "@mantine/core";
import { Fragment, type ReactNode } from "react";
import type { Finding, SeverityCounts } from "@/shared/api/schema";
import { count } from "@/shared/lib/format";
import { useUrlState } from "@/shared/lib/url-state";
import { Few } from "@/shared/ui/few";
import { Fold, Row } from "@/shared/ui/panel";
import { StatusBadge } from "@/shared/ui/status-badge";
import { Dim } from "@/shared/ui/text";
import { SEVERITIES, type Severity, SEVERITY_ORDER } from "./statuses";

interface Props<Item> {
  findings: Item[];
  children: (finding: Item) => ReactNode;
}

/** Rows of a panel: the worst first, `broad` folded, and `implicit` only when asked for. */
export function FindingList<Item extends Finding>({ findings, children }: Props<Item>) {
  const [url, update] = useUrlState();
  const of = (severity: Severity) => findings.filter((each) => each.severity === severity);
  const [broad, implicit] = [of("broad"), of("implicit")];
  const rows = (items: Item[]) => (
    <Few items={items} limit={25} inRows>
      {(finding, index) => <Fragment key={index}>{children(finding)}</Fragment>}
    </Few>
  );
  return (
    <>
      {rows([...of("blocked"), ...of("partial")])}
      {broad.length > 0 && (
        <Fold
          summary={
            <>
              {count(broad.length, "broad finding")}{" "}
              <Dim>· very wide rules that touch something the host denies</Dim>
            </>
          }
        >
          {rows(broad)}
        </Fold>
      )}
      {implicit.length > 0 && (
        <Row>
          <Checkbox
            size="xs"
            label={`Show ${count(implicit.length, "finding")} in rules that AppArmor adds by itself`}
            checked={url.implicit === "1"}
            onChange={({ currentTarget }) =>
              void update({ implicit: currentTarget.checked ? "1" : undefined }, { replace: true })
            }
          />
        </Row>
      )}
      {url.implicit === "1" && rows(implicit)}
    </>
  );
}

export function countBySeverity(findings: Finding[]): SeverityCounts {
  const counts = { blocked: 0, partial: 0, broad: 0, implicit: 0 };
  for (const { severity } of findings) counts[severity] += 1;
  return counts;
}

export const hasVisibleFindings = ({ blocked, partial, broad }: SeverityCounts) =>
  blocked + partial + broad > 0;

export function SeverityBadges({ counts }: { counts: SeverityCounts }) {
  return (
    <Group gap={4}>
      {SEVERITY_ORDER.filter((severity) => severity !== "implicit" && counts[severity] > 0).map(
        (severity) => (
          <StatusBadge
            key={severity}
            {...SEVERITIES[severity]}
            label={`${counts[severity].toLocaleString()} ${severity}`}
          />
        ),
      )}
    </Group>
  );
}
