import { useParams } from "@tanstack/react-router";
import type { Check } from "@/shared/api/schema";
import { useRevision } from "@/shared/policy/api";
import { CheckReport } from "@/shared/policy/check-report";
import { SeverityBadges } from "@/shared/policy/finding-list";
import { RevisionLink } from "@/shared/policy/references";
import { outcomeOf } from "@/shared/policy/verdict";
import { ButtonLink, TextLink } from "@/shared/ui/links";
import { Page } from "@/shared/ui/page";
import { Panel } from "@/shared/ui/panel";
import { Loaded } from "@/shared/ui/states";
import { usePairCheck } from "./api";

const Report = ({ check }: { check: Check }) => (
  <Panel flush title="Conflicts" actions={<SeverityBadges counts={outcomeOf(check).counts} />}>
    <CheckReport check={check} />
  </Panel>
);

export function PairPage() {
  const { id, hostId } = useParams({ from: "/matrix/$id/$hostId" });
  const container = useRevision(id).data;
  const host = useRevision(hostId).data;
  const pair = container && host;
  return (
    <Page
      title={pair ? `${container.profile.name} under ${host.profile.name}` : "Conflict report"}
      parent={<TextLink to="/matrix">Matrix</TextLink>}
      description={
        pair && (
          <>
            What <RevisionLink revision={container} /> allows and <RevisionLink revision={host} />{" "}
            denies.
          </>
        )
      }
      actions={
        container && (
          <ButtonLink
            variant="default"
            to="/profiles/$id"
            params={{ id: container.profile.id }}
            search={{ host: hostId }}
          >
            Open in the editor
          </ButtonLink>
        )
      }
    >
      <Loaded query={usePairCheck(id, hostId)}>{(check) => <Report check={check} />}</Loaded>
    </Page>
  );
}
