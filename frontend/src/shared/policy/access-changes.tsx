import { Group, SimpleGrid, Stack, Text } from "@mantine/core";
import type { AccessChange, AccessDiff, ProfileDiff } from "@/shared/api/schema";
import { capitalise } from "@/shared/lib/format";
import { Few } from "@/shared/ui/few";
import { Notice } from "@/shared/ui/notice";
import { Row } from "@/shared/ui/panel";
import { StatusBadge, type Tone } from "@/shared/ui/status-badge";
import { Dim, Hint, Mono, Sentence } from "@/shared/ui/text";
import { DiagnosticRow } from "./notes";
import { placeOf, Rule } from "./rule";
import { Witnesses } from "./witnesses";

function Side({ title, tone, changes }: { title: string; tone: Tone; changes: AccessChange[] }) {
  return (
    <Stack component="section" aria-label={title} gap="sm" miw={0}>
      <Group>
        <StatusBadge
          label={`${title}: ${changes.length || "nothing"}`}
          tone={changes.length > 0 ? tone : "neutral"}
        />
      </Group>
      <Few items={changes} limit={5}>
        {({ summary, witnesses, rule, via, because }, index) => (
          <Stack key={index} gap={4}>
            <Text fw={500}>
              <Sentence>{capitalise(summary)}</Sentence>
            </Text>
            <Witnesses witnesses={witnesses} />
            <Rule source={rule} via={via} />
            {because.length > 0 && <Hint>Deny rule: {because.map(placeOf).join("; ")}</Hint>}
          </Stack>
        )}
      </Few>
    </Stack>
  );
}

function ProfileChanges({ profile, named }: { profile: ProfileDiff; named: boolean }) {
  return (
    <Row>
      <Stack gap="xs">
        {named && (
          <Text fw={500}>
            <Mono>{profile.name}</Mono> <Dim>{profile.status}</Dim>
          </Text>
        )}
        {profile.settings.map((setting) => (
          <Text key={setting.name}>
            <Dim>{setting.name}:</Dim> <Mono>{setting.old ?? "none"}</Mono> <Dim>becomes</Dim>{" "}
            <Mono>{setting.new ?? "none"}</Mono>
          </Text>
        ))}
        {profile.not_analysed.length > 0 && (
          <Notice tone="unknown">Not compared: {profile.not_analysed.join(", ")}.</Notice>
        )}
        <SimpleGrid cols={{ base: 1, sm: 2 }}>
          <Side title="Newly granted" tone="warn" changes={profile.granted} />
          <Side title="Newly revoked" tone="info" changes={profile.revoked} />
        </SimpleGrid>
      </Stack>
    </Row>
  );
}

/** Panel rows with what an edit really alters, whatever its text looks like. */
export function AccessChanges({ diff }: { diff: AccessDiff }) {
  const changed = diff.profiles.filter(
    ({ status, not_analysed }) => status !== "unchanged" || not_analysed.length > 0,
  );
  return (
    <>
      {!diff.complete && (
        <Row>
          <Notice tone="unknown" title="Undecided">
            The comparison did not finish. More may have changed than is listed.
          </Notice>
        </Row>
      )}
      {diff.complete && diff.equivalent && (
        <Row>
          <Notice tone="good" title="No access changes">
            Both texts allow and deny exactly the same.
          </Notice>
        </Row>
      )}
      {diff.diagnostics.map((diagnostic, index) => (
        <DiagnosticRow key={index} diagnostic={diagnostic} />
      ))}
      {changed.map((profile) => (
        <ProfileChanges key={profile.name} profile={profile} named={diff.profiles.length > 1} />
      ))}
    </>
  );
}
