import { useParams } from "@tanstack/react-router";
import { ContainerPage } from "@/features/containers/container-page";
import { DenialTable } from "@/features/denials/denial-table";

export default function Container() {
  const { id } = useParams({ from: "/containers/$id" });
  return <ContainerPage id={id} denials={<DenialTable containerId={id} />} />;
}
