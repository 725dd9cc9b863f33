import { Page } from "@/shared/ui/page";
import { Panel } from "@/shared/ui/panel";
import { DenialTable } from "./denial-table";

export const DenialsPage = () => (
  <Page title="Denials" description="What the kernels refused, newest first.">
    <Panel flush>
      <DenialTable />
    </Panel>
  </Page>
);
