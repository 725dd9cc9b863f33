import { useParams } from "@tanstack/react-router";
import { ContainerTable } from "@/features/containers/container-table";
import { DenialTable } from "@/features/denials/denial-table";
import { NodePage } from "@/features/nodes/node-page";

export default function Node() {
  const { id } = useParams({ from: "/nodes/$id" });
  return (
    <NodePage
      id={id}
      containers={<ContainerTable nodeId={id} />}
      denials={<DenialTable nodeId={id} />}
    />
  );
}
