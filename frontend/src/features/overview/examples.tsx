import { Group, Text } from "@mantine/core";
import { useNavigate } from "@tanstack/react-router";
import type { ExampleOut } from "@/shared/api/schema";
import { useAccess } from "@/shared/session/access";
import { GuardedButton } from "@/shared/ui/guarded-button";
import { Panel } from "@/shared/ui/panel";
import { ErrorNotice, Loaded } from "@/shared/ui/states";
import { useExamples, useProposeExample } from "./api";

export function Examples() {
  const { lacks } = useAccess();
  const propose = useProposeExample();
  const navigate = useNavigate();
  const row = ({ name, title, description }: ExampleOut, index: number) => (
    <Group key={name} component="article" px="md" py="sm" justify="space-between" wrap="nowrap">
      <div>
        <Text fw={500}>{title}</Text>
        <Text c="dimmed">{description}</Text>
      </div>
      <GuardedButton
        flex="none"
        variant={index === 0 ? "filled" : "default"}
        missing={[lacks("author")]}
        loading={propose.isPending && propose.variables.params.path.name === name}
        onClick={() =>
          propose.mutate(
            { params: { path: { name } } },
            { onSuccess: ({ id }) => void navigate({ to: "/changes/$id", params: { id } }) },
          )
        }
      >
        See its report
      </GuardedButton>
    </Group>
  );
  return (
    <Panel
      flush
      title="Start with an example"
      hint="One click saves the profile, proposes it and checks it against the host. No node is needed or altered."
    >
      <ErrorNotice error={propose.error} />
      <Loaded query={useExamples()}>{({ items }) => items.map(row)}</Loaded>
    </Panel>
  );
}
