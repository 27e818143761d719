package apply

import (
	"fmt"
	"maps"
	"testing"
)

func sampleReceipts(objects int) Receipts {
	byRef := map[refDigest]receipt{}
	for i := range objects {
		name := fmt.Sprint(i)
		byRef[Ref{Kind: "ConfigMap", Name: name}.digest()] = receipt{uid: digestOf(name), fingerprint: digestOf(name, name)}
	}
	byRef[Ref{Kind: "Job"}.digest()] = receipt{extra: extra{Run: contentDigest{1}, Outcome: failed, Unreferenced: 1e9}, warning: "IPC_LOCK"}
	return Receipts{byRef}
}

func TestReceiptsAreSmallAndSurviveEncoding(t *testing.T) {
	receipts := sampleReceipts(1000)
	encoded := receipts.Encode()
	decoded, err := DecodeReceipts(encoded)
	if err != nil || !maps.Equal(decoded.byRef, receipts.byRef) || decoded.Encode() != encoded {
		t.Fatalf("the receipts changed on the way (%v)", err)
	}
	if len(encoded) > 21*1000 {
		t.Errorf("1,000 receipts take %d bytes", len(encoded))
	}
	if _, err := DecodeReceipts(encoded[:len(encoded)-4]); err == nil {
		t.Error("receipts that were cut short are accepted")
	}
}

func FuzzDecodeReceipts(f *testing.F) {
	f.Add(sampleReceipts(2).Encode())
	f.Fuzz(func(t *testing.T, encoded string) {
		first, _ := DecodeReceipts(encoded)
		if second, err := DecodeReceipts(first.Encode()); err != nil || !maps.Equal(first.byRef, second.byRef) {
			t.Fatalf("decoding is not stable (%v)", err)
		}
	})
}

func FuzzParseStamp(f *testing.F) {
	f.Add(stamp{digest{1}, contentDigest{2}, contentDigest{3}}.String())
	f.Fuzz(func(t *testing.T, annotation string) {
		if s := parseStamp(annotation); parseStamp(s.String()) != s {
			t.Fatalf("%q is not read back", s)
		}
	})
}
