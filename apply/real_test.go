package apply

import (
	"bytes"
	"errors"
	"io"
	"os"
	"path/filepath"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/yaml"
)

func TestRealApplicationsSettle(t *testing.T) {
	files, _ := filepath.Glob("../../shared/real/apps/*/manifests.yaml")
	if len(files) == 0 {
		t.Skip("no real manifests beside the repository")
	}
	for _, file := range files {
		t.Run(filepath.Base(filepath.Dir(file)), func(t *testing.T) {
			b := newBench(t)
			content, err := os.ReadFile(file)
			b.must(err)
			var wave Wave
			for decoder := yaml.NewYAMLToJSONDecoder(bytes.NewReader(content)); ; {
				u := &unstructured.Unstructured{}
				if err = decoder.Decode(&u.Object); errors.Is(err, io.EOF) {
					break
				}
				b.must(err)
				if u.Object != nil {
					wave.Objects = append(wave.Objects, Object{Unstructured: u})
				}
			}
			b.request.Waves = []Wave{wave}
			r := b.until(func(r Result) bool { return ready(r) || failing(r) || len(r.Rejected) > 0 })
			equal(t, "changes, skips and rejections", []int{len(r.Changes) + len(r.Skipped), len(r.Rejected)}, []int{len(wave.Objects), 0})
			b.restart()
			b.expectIdle()
			b.removeAll(r.Inventory, true) // Which also frees their node ports.
		})
	}
}
