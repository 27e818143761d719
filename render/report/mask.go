package report

import (
	"regexp"
	"slices"
	"strings"
	"sync"
)

// Bullets stands in for anything secret, whatever its length.
const Bullets = "••••••••"

// CredentialLike reports whether a variable's name says that its value is a credential.
func CredentialLike(name string) bool {
	words := strings.FieldsFunc(strings.ToUpper(name), func(r rune) bool { return r == '_' || r == '.' || r == '-' })
	if len(words) == 0 {
		return false
	}
	last, before := words[len(words)-1], words[:len(words)-1]
	switch last {
	case "PASSWORD", "PASSWD", "PASS", "SECRET", "TOKEN", "CREDENTIAL", "CREDENTIALS", "APIKEY", "PGPASSWORD":
		return true
	case "BASE":
		return slices.Equal(before[max(0, len(before)-2):], []string{"SECRET", "KEY"})
	case "KEY":
		harmless := []string{"PUBLIC", "PUBLISHABLE", "SITE", "CACHE", "PARTITION", "SORT", "ROUTING", "PRIMARY"}
		return len(before) == 0 || !slices.Contains(harmless, before[len(before)-1])
	}
	return false
}

// A password runs to the last @ of the authority, since people leave @ in passwords unescaped.
var urlPassword = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`://[^/:\s]*:([^/\s]+)@`)
})

// URLPasswords returns the start and end of each password that a URL in text holds.
func URLPasswords(text string) [][2]int {
	if !strings.Contains(text, "@") {
		return nil
	}
	var spans [][2]int
	for _, match := range urlPassword().FindAllStringSubmatchIndex(text, -1) {
		spans = append(spans, [2]int{match[2], match[3]})
	}
	return spans
}

// MaskURLs replaces the password of each URL in text with bullets.
func MaskURLs(text string) string {
	for _, span := range slices.Backward(URLPasswords(text)) {
		text = text[:span[0]] + Bullets + text[span[1]:]
	}
	return text
}
