import { Page } from "@/shared/ui/page";
import { ContainerTable } from "./container-table";

export const ContainersPage = () => (
  <Page title="Containers" description="Protection is read back from each node's kernel.">
    <ContainerTable />
  </Page>
);
