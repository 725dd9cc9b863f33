import { Group, Stack, Text, Title } from "@mantine/core";
import { useDocumentTitle } from "@mantine/hooks";
import type { ReactNode } from "react";

interface Props {
  title: string;
  /** A link to the list that this page belongs to. */
  parent?: ReactNode;
  badges?: ReactNode;
  description?: ReactNode;
  actions?: ReactNode;
  children: ReactNode;
}

export function Page({ title, parent, badges, description, actions, children }: Props) {
  useDocumentTitle(`${title} · Stockade`);
  return (
    <Stack gap="md">
      <Group component="header" justify="space-between" align="flex-end">
        <Stack gap={2} flex="1 1 320px" miw={0}>
          {parent && <Text size="xs">{parent}</Text>}
          <Group gap="xs">
            <Title order={1}>{title}</Title>
            {badges}
          </Group>
          {description && (
            <Text c="dimmed" component="div">
              {description}
            </Text>
          )}
        </Stack>
        {actions && <Group gap="xs">{actions}</Group>}
      </Group>
      {children}
    </Stack>
  );
}
