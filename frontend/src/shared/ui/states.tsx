import { Button, Skeleton, Stack, Text } from "@mantine/core";
import type { ReactNode } from "react";
import { ApiError, describeError } from "@/shared/api/errors";
import { Notice } from "./notice";
import { Sentence } from "./text";

export function Loading() {
  return (
    <Stack component="output" aria-label="Loading" gap="sm" p="md">
      <Skeleton h={14} w="35%" />
      <Skeleton h={14} />
      <Skeleton h={14} w="80%" />
    </Stack>
  );
}

interface EmptyProps {
  title: string;
  action?: ReactNode;
  children?: ReactNode;
}

export function Empty({ title, action, children }: EmptyProps) {
  return (
    <Stack align="center" gap={4} py={36} px="md" ta="center">
      <Text fw={600}>{title}</Text>
      {children && (
        <Text c="dimmed" maw={480}>
          {children}
        </Text>
      )}
      {action && <div style={{ marginTop: 12 }}>{action}</div>}
    </Stack>
  );
}

interface ErrorProps {
  error: unknown;
  title?: string;
  retry?: () => void;
}

export function ErrorNotice({ error, title, retry }: ErrorProps) {
  if (!error) return null;
  return (
    <Notice
      tone="bad"
      title={title}
      action={
        retry && (
          <Button size="compact-sm" variant="default" onClick={retry}>
            Try again
          </Button>
        )
      }
    >
      <Sentence>{describeError(error)}</Sentence>
    </Notice>
  );
}

export interface Query<Data> {
  data: Data | undefined;
  error: unknown;
  dataUpdatedAt: number;
  refetch: () => unknown;
}

interface LoadedProps<Data> {
  query: Query<Data>;
  children: (data: Data) => ReactNode;
}

/** Shows a query's data once it is there. Data that could not be refreshed is marked as old. */
export function Loaded<Data>({ query, children }: LoadedProps<Data>) {
  const { data, error } = query;
  const retry = () => void query.refetch();
  if (data === undefined) {
    if (!error) return <Loading />;
    const status = error instanceof ApiError ? error.status : 0;
    if (status === 404) return <ErrorNotice title="Not found" error={error} />;
    if (status === 403) return <ErrorNotice title="Not open to you" error={error} />;
    return <ErrorNotice title="This could not be loaded" error={error} retry={retry} />;
  }
  return (
    <>
      {Boolean(error) && (
        <ErrorNotice
          title={`Out of date: this is the state at ${new Date(query.dataUpdatedAt).toLocaleTimeString()}`}
          error={error}
          retry={retry}
        />
      )}
      {children(data)}
    </>
  );
}
