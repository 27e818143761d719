package source

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"offshoot.dev/offshoot/render/confine"
	"offshoot.dev/offshoot/render/helm"
	"offshoot.dev/offshoot/render/kustomize"
	"offshoot.dev/offshoot/render/model"
)

const askTheTool = "run kustomize build or helm template on this folder for details"

// job is a chart, a kustomization's folder, or files of plain manifests.
type job struct {
	Chart         *helm.Input
	Kustomization string
	Manifests     []string
}

type outcome struct {
	Declared model.Declared
	Problems model.Problems
}

// ServeChild must be called first in main, and in the TestMain of any package that uses a
// Reader. It returns at once, unless this process is a Reader's child.
func ServeChild() {
	confine.Serve(func(request []byte, ask confine.Ask) []byte {
		reply, err := json.Marshal(work(request, ask))
		if err != nil {
			return nil
		}
		return reply
	})
}

func work(request []byte, ask confine.Ask) (out outcome) {
	defer func() {
		// The panic's text may quote the input.
		if recover() != nil {
			out = outcome{Problems: model.Problems{{What: "rendering gave up", Fix: askTheTool}}}
		}
	}()
	var j job
	if err := json.Unmarshal(request, &j); err != nil {
		panic(err)
	}
	files := askedFS{ask, topicList}
	switch {
	case j.Chart != nil:
		out.Declared, out.Problems = helm.Render(files, *j.Chart, askedHost{ask})
	case j.Kustomization != "":
		out.Declared.Objects, out.Problems = kustomize.Build(files, j.Kustomization)
	default:
		out.Declared.Objects, out.Problems = readManifests(files, j.Manifests)
	}
	return out
}

// confined has a child do a job. Problems that have no place of their own are put at file.
func (r *reading) confined(ctx context.Context, file string, j job) (*model.Declared, error) {
	request, err := json.Marshal(j)
	if err != nil {
		return nil, err
	}
	reply, err := r.pool.Run(ctx, request, r.witness.ask)
	if stopped, ok := errors.AsType[*confine.JobError](err); ok {
		fix := "look for a loop or a recursion that does not end, or split the application"
		if r.hitLimit = stopped.Limit != ""; !r.hitLimit {
			fix = askTheTool
		}
		r.problems.Add(model.Origin{File: file}, stopped.Error(), fix)
		return &model.Declared{}, nil
	}
	var out outcome
	if err = errors.Join(err, r.witness.downloadErr); err == nil {
		err = json.Unmarshal(reply, &out)
	}
	if err != nil {
		return nil, fmt.Errorf("render %s: %w", file, err)
	}
	for _, problem := range out.Problems {
		if problem.File == "" {
			problem.File = file
		}
		r.problems = append(r.problems, problem)
	}
	return &out.Declared, nil
}

// askedHost is the environment as a chart in the child sees it.
type askedHost struct{ ask confine.Ask }

func (h askedHost) Seed() []byte { return h.ask(confine.Question{Topic: topicSeed}).Data }

func (h askedHost) Recall(key string) (string, bool) {
	answer := h.ask(confine.Question{Topic: topicRecall, Name: key})
	return string(answer.Data), !answer.Missing
}

func (h askedHost) Keep(key, value string) string {
	return string(h.ask(confine.Question{Topic: topicKeep, Name: key, Data: []byte(value)}).Data)
}

func (h askedHost) Previous(kind, name string) ([]model.Body, error) {
	var bodies []model.Body
	answer := h.ask(confine.Question{Topic: topicPrevious, Name: kind + "/" + name})
	return bodies, errors.Join(failureOf(answer), json.Unmarshal(answer.Data, &bodies))
}

func (h askedHost) Archive(repository, name, version string) ([]byte, error) {
	answer := h.ask(confine.Question{Topic: topicArchive, Name: strings.Join([]string{name, version, repository}, " ")})
	return answer.Data, failureOf(answer)
}
