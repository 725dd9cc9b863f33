import { Group, Stack, Text } from "@mantine/core";
import type { ReactNode } from "react";
import type { Diagnostic, Expectation } from "@/shared/api/schema";
import { capitalise } from "@/shared/lib/format";
import { Row } from "@/shared/ui/panel";
import { type Status, StatusBadge } from "@/shared/ui/status-badge";
import { Hint, Sentence } from "@/shared/ui/text";
import { placeOf, Rule } from "./rule";
import { EXPECTATIONS, LEVELS } from "./statuses";

interface Props {
  status: Status;
  message: string;
  help?: string | null;
  children?: ReactNode;
}

export function NoteRow({ status, message, help, children }: Props) {
  return (
    <Row>
      <Group gap="xs" wrap="nowrap" align="flex-start">
        <StatusBadge {...status} />
        <Stack gap={4} flex={1} miw={0}>
          <Text>
            <Sentence>{capitalise(message)}</Sentence>
          </Text>
          {help && (
            <Text c="dimmed">
              <Sentence>{capitalise(help)}</Sentence>
            </Text>
          )}
          {children}
        </Stack>
      </Group>
    </Row>
  );
}

export function DiagnosticRow({ diagnostic }: { diagnostic: Diagnostic }) {
  const { severity, message, help, column } = diagnostic;
  return (
    <NoteRow status={LEVELS[severity]} message={message} help={help}>
      <Hint>
        {placeOf(diagnostic)}, column {column}
      </Hint>
    </NoteRow>
  );
}

export function ExpectationRow({ expectation }: { expectation: Expectation }) {
  const { result, message, source, decided_by } = expectation;
  return (
    <NoteRow status={EXPECTATIONS[result]} message={message}>
      {[source, ...(result === "met" ? [] : decided_by)].map((each, index) => (
        <Rule key={index} source={each} />
      ))}
    </NoteRow>
  );
}
