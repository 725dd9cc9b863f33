import type { Check } from "@/shared/api/schema";
import { FindingCard } from "./finding-card";
import { FindingList } from "./finding-list";
import { DiagnosticRow, ExpectationRow } from "./notes";
import { findingsOf, outcomeOf, Verdict } from "./verdict";

/** Panel rows with the conflicts and expectations of one profile under its hosts. */
export function CheckReport({ check }: { check: Check }) {
  return (
    <>
      <Verdict {...outcomeOf(check)} clean="No conflicts" />
      {check.diagnostics.map((diagnostic, index) => (
        <DiagnosticRow key={index} diagnostic={diagnostic} />
      ))}
      <FindingList findings={findingsOf(check)}>
        {(finding) => <FindingCard finding={finding} />}
      </FindingList>
      {check.profiles
        .flatMap((profile) => profile.expectations)
        .map((expectation, index) => (
          <ExpectationRow key={index} expectation={expectation} />
        ))}
    </>
  );
}
