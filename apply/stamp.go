package apply

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

const stampAnnotation = "offshoot.dev/applied"

type contentDigest [8]byte

// stamp is the annotation that says who applied an object, and from what.
type stamp struct {
	owner   digest
	content contentDigest
	// run identifies the run of a Job or Pod.
	run contentDigest
}

func (o Owner) digest() digest { return digestOf(o.Application, o.Environment) }

// stampOf digests an object as it was handed in, so that an unchanged one need
// never be copied or normalised. The shard is left out: moving reruns nothing.
func stampOf(owner Owner, o Object, autoscaled bool) (stamp, error) {
	s := stamp{owner: owner.digest()}
	content := o.Object
	var err error
	if runsOnce(o.Ref()) {
		if content, err = clone(content); err != nil {
			return s, err
		}
		delete(podSpec(o.Ref(), content), "hostAliases")
	}
	if s.content, err = digestJSON(content, autoscaled); err != nil || !runsOnce(o.Ref()) {
		return s, err
	}
	if o.Run != "" {
		s.run = contentDigest(sum(o.Run))
		return s, nil
	}
	unstructured.RemoveNestedField(content, "spec", "suspend")
	s.run, err = digestJSON(content["spec"])
	return s, err
}

func digestJSON(values ...any) (contentDigest, error) {
	h := sha256.New()
	if json.NewEncoder(h).Encode(values) != nil {
		return contentDigest{}, errNotJSON
	}
	return contentDigest(h.Sum(nil)), nil
}

func (s stamp) String() string {
	b := slices.Concat(s.owner[:], s.content[:])
	if s.run != (contentDigest{}) {
		b = append(b, s.run[:]...)
	}
	return hex.EncodeToString(b)
}

// parseStamp returns the zero stamp for text that is not one.
func parseStamp(text string) (s stamp) {
	b, err := hex.DecodeString(text)
	if err != nil || len(b) < len(s.owner)+len(s.content) {
		return s
	}
	b = b[copy(s.owner[:], b):]
	b = b[copy(s.content[:], b):]
	copy(s.run[:], b)
	return s
}
