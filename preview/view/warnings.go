package view

import (
	"slices"

	"offshoot.dev/offshoot/render/model"
	"offshoot.dev/offshoot/render/report"
)

// Warnings lists what in a report probably needs acting on, each as a line that is safe for a terminal.
func Warnings(r *report.Report) (lines []string) {
	seen := map[string]bool{}
	add := func(at model.Origin, parts ...string) {
		line := at.String()
		for _, part := range slices.DeleteFunc(parts, func(part string) bool { return part == "" }) {
			if line != "" {
				line += ": "
			}
			line += part
		}
		if !seen[line] {
			seen[line], lines = true, append(lines, Clean(line))
		}
	}
	for _, o := range obstacles(r) {
		add(model.Origin{}, o.where+" will not start", o.reason)
	}
	for _, n := range filter(r.Notes, func(n model.Note) bool { return n.Warning }) {
		add(n.Origin, n.Subject, n.Text)
	}
	for _, f := range filter(r.Flags, func(f report.Flag) bool { return f.Warning }) {
		add(f.Origin, placeObject(f.Place)+" "+f.Name, destination(f))
	}
	for _, w := range r.Workloads {
		for _, v := range w.Main().Variables {
			for _, f := range filter(v.Findings, func(f report.Finding) bool { return f.Reason != report.Advice }) {
				add(v.Origin, f.Text)
			}
		}
	}
	return lines
}
