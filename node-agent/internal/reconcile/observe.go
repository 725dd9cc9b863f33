package reconcile

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"strconv"
	"strings"

	"google.golang.org/protobuf/proto"

	"stockade/node-agent/internal/confine"
	"stockade/node-agent/internal/docker"
	"stockade/node-agent/internal/runtime"
	"stockade/node-agent/internal/selection"
	"stockade/node-agent/internal/state"
	"stockade/node-agent/internal/wire"
)

// Observe reads the node's containers back from the kernel. It changes nothing.
func (r *Reconciler) Observe(ctx context.Context) *wire.StateReport {
	summaries, listErr := r.docker.Client.List(ctx)
	records, recordsErr := r.Store.Records()
	now := r.snapshot()
	report := &wire.StateReport{
		SeenGeneration: now.seen.GetGeneration(), AppliedGeneration: now.applied,
		Error: words(now.problem()), ContainersError: words(errors.Join(listErr, recordsErr)),
	}
	rows := map[string]*wire.Container{}
	for id, record := range records {
		if record.Refused != "" {
			rows[id] = refused(now, record)
		} else if record.Confined() && listErr != nil {
			// Containers can outlive dockerd.
			container := r.identify(ctx, record)
			container.Pid = recordedPid(record)
			rows[id] = r.judge(now, container)
		}
	}
	for _, summary := range summaries {
		if !summary.Running() {
			continue
		}
		if container, err := r.docker.Running(ctx, summary.ID); err == nil {
			rows[summary.ID] = r.judge(now, container)
		} else {
			rows[summary.ID] = &wire.Container{
				Id: summary.ID, Name: strings.TrimPrefix(cmp.Or(summary.Names...), "/"), Image: summary.Image,
				Labels: summary.Labels, Detail: words(err),
			}
		}
	}
	for _, id := range slices.Sorted(maps.Keys(rows)) {
		if rows[id] != nil {
			report.Containers = append(report.Containers, rows[id])
		}
	}
	return report
}

// problem is why the seen state is not applied.
func (p progress) problem() error {
	if p.refusal != nil || !proto.Equal(p.seen, p.good) {
		return p.refusal
	}
	for _, id := range slices.Sorted(maps.Keys(p.failures)) {
		failed := p.failures[id]
		if !errors.Is(failed.err, confine.ErrRestartNeeded) && slices.Contains(selection.Artefacts(p.good), failed.artefact) {
			return fmt.Errorf("container %.12s: %w", id, failed.err)
		}
	}
	return nil
}

func words(err error) string {
	if err == nil {
		return ""
	}
	return wire.Text(err.Error())
}

func recordedPid(record *state.Record) int {
	content, _ := os.ReadFile(record.PidFile)
	pid, _ := strconv.Atoi(string(content))
	return pid
}

func refused(now progress, record *state.Record) *wire.Container {
	row := record.Subject.Container(record.ID)
	row.Privileged, row.Protection, row.Detail = record.Privileged, wire.Protection_PROTECTION_START_REFUSED, record.Refused
	if match, err := selection.Select(now.seen, record.Subject); err == nil && match.Bound() {
		row.BindingIds = match.BindingIDs()
		row.DesiredArtefactSha256, _ = match.Artefact(now.seen)
	}
	return row
}

// judge returns nil for a container that has ended.
func (r *Reconciler) judge(now progress, container docker.Container) *wire.Container {
	reading, readErr := r.Verify(container.ID, container.Pid)
	if !r.Processes.Alive(container.Pid) {
		return nil
	}
	label, _ := r.Processes.Label(container.Pid) // there is none without AppArmor
	row := container.Subject.Container(container.ID)
	row.Privileged, row.KernelLabel = container.Privileged, wire.Text(label)
	row.NoNewPrivileges = r.Processes.NoNewPrivileges(container.Pid)
	row.BypassesWrapper = container.Runtime != docker.WrapperName && reading.Record == nil

	match, selectErr := selection.Select(now.seen, container.Subject)
	row.BindingIds = match.BindingIDs()
	var choiceErr error
	if selectErr == nil && (match.Bound() || reading.Record != nil) {
		row.DesiredArtefactSha256, choiceErr = match.Artefact(now.seen)
	}
	if reading.Record != nil && readErr == nil && reading.Drift == "" && reading.Lagging == "" {
		row.AppliedArtefactSha256, row.NamespaceGranted = reading.Record.Artefact, reading.Record.GrantsNamespace
	}

	var reason error
	switch {
	case reading.Drift != "":
		row.Protection, reason = wire.Protection_PROTECTION_DRIFTED, errors.New(reading.Drift)
	case readErr != nil || selectErr != nil || now.seen == nil && now.refusal != nil:
		reason = cmp.Or(readErr, selectErr, now.refusal)
	case reading.Record == nil:
		row.Protection, reason = now.judgeUnconfined(container, match, choiceErr)
	case row.DesiredArtefactSha256 != reading.Record.Artefact:
		row.Protection, reason = now.judgeOutdated(reading.Record, match, row.DesiredArtefactSha256, choiceErr)
	case reading.Lagging != "":
		row.Protection, reason = wire.Protection_PROTECTION_RESTART_NEEDED, errors.New(reading.Lagging)
	case reading.OwnChanged:
		row.Protection = wire.Protection_PROTECTION_OWN_POLICY
		reason = errors.New("the container has changed the policy in its namespace; the host layer holds")
	case reading.Auditing:
		row.Protection = wire.Protection_PROTECTION_AUDITING
	default:
		row.Protection = wire.Protection_PROTECTION_ENFORCED
	}
	if row.NamespaceGranted {
		reason = errors.Join(reason, r.listOwn(row, container.Pid, reading.Own))
	}
	row.Detail = words(reason)
	return row
}

// judgeUnconfined is for a running container that has no profile of ours.
func (p progress) judgeUnconfined(container docker.Container, match selection.Match, choiceErr error) (wire.Protection, error) {
	if !match.Bound() {
		return wire.Protection_PROTECTION_UNBOUND, nil
	}
	if container.Runtime != docker.WrapperName {
		return wire.Protection_PROTECTION_RECREATE_NEEDED,
			fmt.Errorf("it was created with runtime `%s`, which a restart keeps; remove it and create it again", container.Runtime)
	}
	if err := runtime.CheckReplaceable(container.Profile, container.ID); err != nil {
		return wire.Protection_PROTECTION_RECREATE_NEEDED, err
	}
	// Until the state is on disk, a restart would not confine it.
	if err := cmp.Or(choiceErr, p.refusal); err != nil {
		return wire.Protection_PROTECTION_LOAD_FAILED, err
	}
	if !proto.Equal(p.seen, p.good) {
		return wire.Protection_PROTECTION_UPDATING, errUnderWay
	}
	return wire.Protection_PROTECTION_RESTART_NEEDED, errors.New("it started before it was bound; restart it")
}

var errUnderWay = errors.New("the new policy is not loaded yet")

// judgeOutdated is for a container that holds another artefact than the desired one.
func (p progress) judgeOutdated(record *state.Record, match selection.Match, desired string, choiceErr error) (wire.Protection, error) {
	failed := p.failures[record.ID]
	switch {
	case choiceErr != nil && !match.Bound():
		return wire.Protection_PROTECTION_RESTART_NEEDED, errors.New("it is no longer bound, and keeps its last policy until it restarts")
	case choiceErr != nil || p.refusal != nil:
		return wire.Protection_PROTECTION_LOAD_FAILED, cmp.Or(choiceErr, p.refusal)
	case !failed.concerns(record, desired):
		return wire.Protection_PROTECTION_UPDATING, errUnderWay
	case errors.Is(failed.err, confine.ErrRestartNeeded):
		return wire.Protection_PROTECTION_RESTART_NEEDED, failed.err
	default:
		return wire.Protection_PROTECTION_LOAD_FAILED, failed.err
	}
}
