package variable

import (
	"slices"
	"strings"

	"offshoot.dev/offshoot/render/expand"
	"offshoot.dev/offshoot/render/report"
)

// protected masks what a value holds of a credential: all its text under a credential-like
// name, else the passwords of its URLs. Masks stay on the pieces wherever they are substituted.
func (v value) protected(name string) value {
	outline := v.outline()
	if outline == "" || strings.EqualFold(outline, "true") || strings.EqualFold(outline, "false") {
		return v
	}
	if report.CredentialLike(name) {
		return v.masked([][2]int{{0, len(outline)}})
	}
	return v.masked(report.URLPasswords(outline))
}

// outline is the value's text, with one letter for each piece that is not plain text.
func (v value) outline() string {
	if len(v) == 1 {
		return v[0].outline()
	}
	var text strings.Builder
	for _, p := range v {
		text.WriteString(p.outline())
	}
	return text.String()
}

func (p piece) outline() string {
	if p.opaque || p.masked {
		return "x"
	}
	return p.text
}

// masked masks the plain text within spans of the outline, which are in order.
func (v value) masked(spans [][2]int) value {
	if len(spans) == 0 {
		return v
	}
	var out value
	at := 0
	for _, p := range v {
		start, end := at, at+len(p.outline())
		if p.opaque || p.masked {
			out, at = append(out, p), end
		}
		for at < end {
			for len(spans) > 0 && spans[0][1] <= at {
				spans = spans[1:]
			}
			cut, stop := p, end
			if len(spans) > 0 {
				cut.masked = spans[0][0] <= at
				if stop = min(end, spans[0][0]); cut.masked {
					stop = min(end, spans[0][1])
				}
			}
			if cut.text = p.text[at-start : stop-start]; cut.text != p.text {
				cut.from = nil
			}
			out, at = append(out, cut), stop
		}
	}
	return out
}

// writing is a value as written, with each reference as an opaque piece that keeps its text.
type writing value

func (w writing) with(raw string, reference bool) writing {
	return append(w, piece{text: raw, opaque: reference})
}

// mask hides credentials and leaves references readable.
func (w writing) mask(name string) string {
	var text strings.Builder
	hiding := false
	for _, p := range value(w).protected(name) {
		if !p.masked {
			text.WriteString(p.text)
		} else if !hiding {
			text.WriteString(report.Bullets)
		}
		hiding = p.masked
	}
	return text.String()
}

func (w writing) holdsCredential(name string) bool {
	return slices.ContainsFunc(value(w).protected(name), func(p piece) bool { return p.masked })
}

// Mask returns a value that a person wrote, with bullets for any credential in it.
// References such as ${DB_PASSWORD} and {{ .Secret.TOKEN }} stay readable.
func Mask(name, text string) string {
	terms, err := parseTerms(text)
	if err != nil {
		terms = braceTerms(text)
	}
	return terms.writing().mask(name)
}

// maskDeclared is Mask for an env value that the kubelet expands.
func maskDeclared(name, text string) string {
	var w writing
	for _, t := range expand.Parens(text) {
		w = w.with(t.Raw, expand.IsName(t.Name))
	}
	return w.mask(name)
}
