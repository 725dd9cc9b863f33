import type { ContainerDetail, OwnProfile } from "@/shared/api/schema";
import { shortHash } from "@/shared/lib/format";
import { CheckReport } from "@/shared/policy/check-report";
import { Notice } from "@/shared/ui/notice";
import { Fold, Panel, Row } from "@/shared/ui/panel";
import { Empty, Loaded } from "@/shared/ui/states";
import { Block, Dim, Mono } from "@/shared/ui/text";
import { useOwnProfileCheck } from "./api";

function Checked({ containerId, profile }: { containerId: string; profile: OwnProfile }) {
  return (
    <>
      <Loaded query={useOwnProfileCheck(containerId, profile.name)}>
        {({ check }) => <CheckReport check={check} />}
      </Loaded>
      <Fold
        summary={
          <>
            Text <Dim>{profile.text_path}</Dim>
          </>
        }
      >
        <Row>
          <Block>{profile.text}</Block>
        </Row>
      </Fold>
    </>
  );
}

function Unchecked({ from_artefact }: OwnProfile) {
  return (
    <Row>
      {from_artefact ? (
        <Notice tone="neutral">Stockade loaded this one. Its change holds the report.</Notice>
      ) : (
        <Notice tone="unknown" title="Not checked">
          The kernel keeps no text, and no file in the container compiles to this profile. The host
          layer applies all the same.
        </Notice>
      )}
    </Row>
  );
}

export function OwnProfiles({ container }: { container: ContainerDetail }) {
  return (
    <Panel
      flush
      title="Profiles in its own namespace"
      hint="Loaded from inside the container. They can narrow the host layer, never widen it."
    >
      {container.own_profiles.length === 0 && <Empty title="It has loaded none" />}
      {container.own_profiles.map((profile) => (
        <Fold
          // A replaced profile, or another host layer, is checked afresh.
          key={profile.name + profile.hash + container.applied_artefact}
          summary={
            <>
              <Mono>{profile.name}</Mono>{" "}
              <Dim>
                {profile.mode} mode
                {profile.hash && `, ${shortHash(profile.hash.replace(/^.*:/, ""))}`}
              </Dim>
            </>
          }
        >
          {profile.text ? (
            <Checked containerId={container.id} profile={profile} />
          ) : (
            <Unchecked {...profile} />
          )}
        </Fold>
      ))}
    </Panel>
  );
}
