import type { Check, SeverityCounts } from "@/shared/api/schema";
import { Notice } from "@/shared/ui/notice";
import { Row } from "@/shared/ui/panel";
import { countBySeverity, hasVisibleFindings } from "./finding-list";

export interface Outcome {
  complete: boolean;
  notAnalysed: string[];
  counts: SeverityCounts;
}

export const findingsOf = (check: Check) => check.profiles.flatMap((profile) => profile.findings);

export const outcomeOf = (check: Check): Outcome => ({
  complete: check.complete && check.profiles.every((profile) => profile.complete),
  notAnalysed: [...new Set(check.profiles.flatMap((profile) => profile.not_analysed))],
  counts: countBySeverity(findingsOf(check)),
});

/** A panel row that says how far a list of findings can be trusted. Green needs a whole answer. */
export function Verdict({ complete, notAnalysed, counts, clean }: Outcome & { clean: string }) {
  if (!complete) {
    return (
      <Row>
        <Notice tone="unknown" title="Undecided">
          The analysis did not finish. There may be conflicts that are not listed.
        </Notice>
      </Row>
    );
  }
  if (notAnalysed.length > 0) {
    return (
      <Row>
        <Notice tone="unknown" title="Partly analysed">
          Rules of these classes were not analysed: {notAnalysed.join(", ")}.
        </Notice>
      </Row>
    );
  }
  if (hasVisibleFindings(counts)) return null;
  return (
    <Row>
      <Notice tone="good" title={clean}>
        {counts.implicit > 0 && "Apart from rules that AppArmor adds by itself."}
      </Notice>
    </Row>
  );
}
