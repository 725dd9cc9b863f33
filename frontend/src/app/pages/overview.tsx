import { WaitingChanges } from "@/features/changes/change-table";
import { DenialTable } from "@/features/denials/denial-table";
import { OverviewPage } from "@/features/overview/overview-page";

export default function Overview() {
  return <OverviewPage changes={<WaitingChanges />} denials={<DenialTable newest={6} />} />;
}
