import { Anchor, NativeSelect, Stack, Table, Text, TextInput } from "@mantine/core";
import { useInputState } from "@mantine/hooks";
import { useMemo, useState } from "react";
import type { Draft, PathAnswer, Span } from "@/shared/api/schema";
import { useUrlState } from "@/shared/lib/url-state";
import { Labelled } from "@/shared/policy/finding-card";
import { placeOf, Rule } from "@/shared/policy/rule";
import { Notice } from "@/shared/ui/notice";
import { ErrorNotice } from "@/shared/ui/states";
import { StatusBadge } from "@/shared/ui/status-badge";
import { Block, Sentence } from "@/shared/ui/text";
import { usePathAnswer } from "./api";

const ACCESSES = {
  r: "Read",
  w: "Write",
  a: "Append",
  x: "Execute",
  m: "Map as code",
  k: "Lock",
  l: "Link",
};

function Verdict({ letter, answer }: { letter: string; answer: PathAnswer }) {
  const [owner, other] = [answer.owner.includes(letter), answer.other.includes(letter)];
  if (owner && other) return <StatusBadge label="Allowed" tone="good" />;
  if (!owner && !other) return <StatusBadge label="Denied" tone="neutral" />;
  return <StatusBadge label={owner ? "Only the file's owner" : "All but its owner"} tone="warn" />;
}

function Answer({ answer: { rules }, onGoTo }: { answer: PathAnswer; onGoTo: Props["onGoTo"] }) {
  const own = rules.filter(({ layer }) => layer !== "host");
  const ofHosts = rules.filter(({ layer }) => layer === "host");
  return (
    <>
      <Labelled label="Lines of this profile that decide">
        {own.length === 0 && <Text>None matches this path.</Text>}
        {own.map((rule, index) => (
          <div key={index}>
            <Block>{rule.text.trim()}</Block>
            <Anchor component="button" fz="xs" onClick={() => onGoTo(rule)}>
              {placeOf(rule)}
            </Anchor>
          </div>
        ))}
      </Labelled>
      {ofHosts.length > 0 && (
        <Labelled label="Lines of the host, which must allow it too">
          {ofHosts.map((rule, index) => (
            <Rule key={index} source={rule} />
          ))}
        </Labelled>
      )}
    </>
  );
}

interface Props {
  draft: Draft;
  profiles: string[];
  onGoTo: (at: Span) => void;
}

/** Answers "may this path be read, and which line decides?" for the text and its hosts together. */
export function PathPanel({ draft, profiles, onGoTo }: Props) {
  const [url, update] = useUrlState();
  const [path, setPath] = useState(url.path ?? "");
  const [chosen, setChosen] = useInputState("");
  const profile = profiles.includes(chosen) ? chosen : undefined;
  const absolute = path.startsWith("/");
  const { query, current } = usePathAnswer(
    useMemo(
      () => ({ ...draft, profile, paths: absolute ? [path] : [] }),
      [draft, profile, path, absolute],
    ),
  );
  const error = query.data?.diagnostics.find(({ severity }) => severity === "error");
  const answer = Object.values(query.data?.paths ?? {})[0];
  return (
    <Stack gap="sm" p="md">
      <TextInput
        label="Path"
        description="A directory's name ends in a slash."
        placeholder="/etc/passwd"
        spellCheck={false}
        error={path && !absolute && "Start the path with a slash."}
        value={path}
        onChange={(event) => setPath(event.currentTarget.value)}
        onBlur={() => void update({ path }, { replace: true })}
      />
      {profiles.length > 1 && (
        <NativeSelect
          label="In"
          data={profiles}
          value={profile ?? profiles[0]}
          onChange={setChosen}
        />
      )}
      {absolute && (
        <Stack component="output" aria-label="Answer" gap="sm" opacity={current ? 1 : 0.45}>
          <ErrorNotice error={query.error} />
          {error && (
            <Notice tone="unknown" title="No answer">
              <Sentence>{error.message}</Sentence>
            </Notice>
          )}
          {answer && !error && (
            <>
              <Table verticalSpacing={2} horizontalSpacing={0} withRowBorders={false}>
                <Table.Tbody>
                  {Object.entries(ACCESSES).map(([letter, access]) => (
                    <Table.Tr key={letter}>
                      <Table.Td w={120}>{access}</Table.Td>
                      <Table.Td>
                        <Verdict letter={letter} answer={answer} />
                      </Table.Td>
                    </Table.Tr>
                  ))}
                </Table.Tbody>
              </Table>
              <Answer answer={answer} onGoTo={onGoTo} />
            </>
          )}
        </Stack>
      )}
    </Stack>
  );
}
