package audit

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"google.golang.org/protobuf/proto"

	"stockade/node-agent/internal/state"
	"stockade/node-agent/internal/wire"
)

func TestFieldsAreUnquotedAndDecodedOnlyWhereTheKernelEncodes(t *testing.T) {
	parsed, wanted := parse([]byte(`audit(17.042:9): apparmor="DENIED" info="failed mntpnt match" error=-13 profile="ab12" ` +
		`name=2F6120FF00 pid=1234 comm="profile=x" capability=10  capname="chown" flags="rw, bind" profile="second"`))
	want := map[string]string{
		"apparmor": "DENIED", "info": "failed mntpnt match", "error": "-13", "profile": "ab12", "name": "/a \xff\x00",
		"pid": "1234", "comm": "profile=x", "capability": "10", "capname": "chown", "flags": "rw, bind",
	}
	if !wanted || parsed.time.UnixMilli() != 17042 || !maps.EqualFunc(parsed.fields, want, func(a []byte, b string) bool { return string(a) == b }) {
		t.Errorf("got %q", parsed.fields)
	}
	for _, other := range []string{`audit(1.000:1): apparmor="STATUS" operation="profile_load"`, `audit(1.000:1): avc:  denied  { read }`, `apparmor="DENIED"`, ""} {
		if _, wanted := parse([]byte(other)); wanted {
			t.Errorf("%q was taken for a denial", other)
		}
	}
}

func denial(owner string, number int) []byte {
	return fmt.Appendf(nil, `audit(1.000:1): apparmor="DENIED" profile="stockade-%s" name="/%900d" %s=1`, strings.Repeat(owner, 64), number, "\xff")
}

func TestANoisyContainerLosesOnlyItsOwnRecordsAndTheLossIsCounted(t *testing.T) {
	dir := t.TempDir()
	collector := Collector{Store: state.Store{Run: dir}, Spool: OpenSpool(dir, DefaultSpoolBytes)}
	const noise = 1500
	for number := range noise {
		collector.folder.add(denial("a", number))
	}
	collector.folder.add(denial("b", 0))
	collector.flush(0)
	counts, lost := map[byte]uint64{}, uint64(0)
	for batch := collector.Spool.peek(); batch != nil; batch = collector.Spool.peek() {
		if lost += batch.Lost; len(batch.Denials) > maxBatchDenials {
			t.Errorf("a batch of %d", len(batch.Denials))
		}
		for _, each := range batch.Denials {
			counts[each.ContainerId[0]] += uint64(each.Count)
		}
		collector.Spool.DropOldest()
	}
	if lost == 0 || counts['a']+lost != noise || counts['b'] != 1 {
		t.Errorf("got %v and %d lost", counts, lost)
	}
}

func batchOf(count uint32) *wire.DenialBatch {
	return &wire.DenialBatch{Denials: []*wire.Denial{{Count: count}}}
}

func TestAFullSpoolCountsWhatItDropsAndLeavesNoGap(t *testing.T) {
	spool := OpenSpool(t.TempDir(), diskBlock)
	spool.Add(batchOf(1))
	spool.Add(batchOf(20))
	spool.Add(batchOf(300))
	spool.DropOldest()
	spool.Add(&wire.DenialBatch{})
	if next := spool.peek(); next.Sequence != 2 || next.Lost != 320 {
		t.Errorf("got %v", next)
	}
}

func TestASpoolOutlivesItsProcessAndADamagedFile(t *testing.T) {
	dir, second := t.TempDir(), batchOf(2)
	earlier := OpenSpool(dir, DefaultSpoolBytes)
	earlier.Add(batchOf(1))
	earlier.Add(second)
	if err := os.Truncate(earlier.queue[0].path, 3); err != nil {
		t.Fatal(err)
	}
	spool := OpenSpool(dir, DefaultSpoolBytes)
	if !proto.Equal(spool.peek(), second) {
		t.Errorf("got %v", spool.peek())
	}
	spool.Add(batchOf(3))
	spool.DropOldest()
	if next := spool.peek(); next.SpoolId == second.SpoolId || next.Sequence != 1 || next.Lost != 1 {
		t.Errorf("got %v", next)
	}
}

func TestBatchesWaitInMemoryWhenTheDiskRefusesThem(t *testing.T) {
	spool := OpenSpool(filepath.Join(os.DevNull, "spool"), DefaultSpoolBytes)
	spool.Add(batchOf(5))
	if next := spool.peek(); next.Denials[0].Count != 5 {
		t.Errorf("got %v", next)
	}
}
