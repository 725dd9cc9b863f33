package selection

import (
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"
	"testing"

	"stockade/node-agent/internal/wire"
)

func TestPatternsAgreeWithRegularExpressions(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 4))
	word := func(letters string) (text string) {
		for range random.IntN(7) {
			text += string(letters[random.IntN(len(letters))])
		}
		return text
	}
	for range 5000 {
		pattern, text := word("a/.**"), word("aa/.")
		want := regexp.MustCompile("^" + strings.ReplaceAll(regexp.QuoteMeta(pattern), `\*`, ".*") + "$").MatchString(text)
		if matches(pattern, text) != want {
			t.Fatalf("%q on %q should be %v", pattern, text, want)
		}
	}
}

func binding(id string, layer wire.Layer, selector *wire.ContainerSelector) *wire.Binding {
	return &wire.Binding{Id: id, Name: id, Layer: layer, Selector: selector}
}

func TestEveryHostBindingAndTheFirstContainerBindingApply(t *testing.T) {
	const host, container = wire.Layer_LAYER_HOST, wire.Layer_LAYER_CONTAINER
	desired := &wire.DesiredState{Bindings: []*wire.Binding{
		binding("z-all", host, nil),
		binding("empty-label", container, &wire.ContainerSelector{Labels: map[string]string{"debug": ""}}),
		binding("both", container, &wire.ContainerSelector{Names: []string{"db", "web*"}, Labels: map[string]string{"tier": "1"}}),
		binding("pods", container, &wire.ContainerSelector{Namespaces: []string{""}}),
		binding("image", container, &wire.ContainerSelector{Images: []string{"acme/*"}}),
		binding("a-web", host, &wire.ContainerSelector{Names: []string{"web*"}}),
	}}
	for want, subject := range map[string]Subject{
		"z-all":             {Name: "db"},
		"z-all empty-label": {Labels: map[string]string{"debug": ""}},
		"a-web z-all image": {Name: "web", ImageReferences: []string{"x", "acme/a/b"}, ImageUnknown: "not needed"},
		"a-web z-all both":  {Name: "web1", Labels: map[string]string{"tier": "1", "x": "y"}, ImageUnknown: "not needed"},
	} {
		if match, err := Select(desired, subject); err != nil || !slices.Equal(match.BindingIDs(), strings.Fields(want)) {
			t.Errorf("got %v, %v, want %s", match.BindingIDs(), err, want)
		}
	}
	if _, err := Select(desired, Subject{Name: "db", ImageUnknown: "no tags"}); err == nil {
		t.Error("unknown tags were taken for no match")
	}
}

func TestStatesThatCouldBeMisreadAreRefused(t *testing.T) {
	newer := &wire.ContainerSelector{}
	newer.ProtoReflect().SetUnknown([]byte{15 << 3, 1})
	for want, desired := range map[string]*wire.DesiredState{
		"id or layer":        {Bindings: []*wire.Binding{binding("b", 0, nil)}},
		"upgrade the agent":  {Bindings: []*wire.Binding{binding("b", wire.Layer_LAYER_HOST, newer)}},
		"either an artefact": {Choices: []*wire.ArtefactChoice{{}}},
	} {
		if err := Validate(desired); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}
