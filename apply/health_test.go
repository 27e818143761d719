package apply

import (
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"offshoot.dev/offshoot/fixtures/cluster"
)

func TestHealthGivesTheReasonAndARevertCuresIt(t *testing.T) {
	for _, kindName := range []string{"Deployment", "StatefulSet", "DaemonSet"} {
		t.Run(kindName, func(t *testing.T) {
			b := newBench(t)
			for _, tc := range []struct{ container, reason string }{
				{"image: missing", "image missing not found"},
				{"image: crashing", "container main is in a crash loop; it last exited with code 1"},
				{"image: web, securityContext: {capabilities: {add: [IPC_LOCK]}}", "IPC_LOCK"},
			} {
				b.want(b.workload(kindName, "web", "", "image: web"))
				equal(t, "health", b.until(ready).Health, []Health{{Ref{"apps", kindName, "web"}, Ready, "", 1, 1}})

				b.want(b.workload(kindName, "web", "", tc.container))
				if r := b.try(); ready(r) {
					t.Fatalf("ready from a stale status: %+v", r)
				}
				health := b.until(failing).Health[0]
				contains(t, health.Reason, tc.reason)
				b.restart()
				equal(t, "the reason after a restart", b.until(failing).Health[0].Reason, health.Reason)
			}
			contains(t, b.try().Health[0].Reason, "connect --pod-security")
		})
	}
}

func TestPodSecuritysWarningIsTheReasonFromTheStart(t *testing.T) {
	b := newBench(t)
	b.want(b.workload("StatefulSet", "db", "", "image: db, securityContext: {capabilities: {add: [IPC_LOCK]}}"))
	first := b.try().Health[0].Reason
	contains(t, first, "IPC_LOCK", "connect --pod-security")
	equal(t, "the reason once a pod is refused", b.until(failing).Health[0].Reason, first)
}

func TestAFullQuotaIsTheReason(t *testing.T) {
	b := newBench(t)
	b.put(`{apiVersion: v1, kind: ResourceQuota, metadata: {name: tight}, spec: {hard: {pods: "0"}}}`)
	b.want(b.workload("Deployment", "web", "", "image: web"), b.workload("StatefulSet", "db", "", "image: db"), b.job("migrate", "", "migrate", ""))
	const reason = "its pods cannot be created: exceeded quota: tight, requested: pods=1"
	b.until(func(r Result) bool {
		return r.Health[0].Reason == reason && r.Health[1].Reason == reason && r.Health[2].Reason == reason
	})
}

func TestAFailedJobGivesItsExit(t *testing.T) {
	b := newBench(t)
	b.want(b.job("migrate", "", "crashing", ""))
	b.until(func(r Result) bool {
		return failing(r) && r.Health[0].Reason == "Job failed: container main exited with code 1"
	})
}

// The stand-in kubelet cannot produce these states, so they are fed to a store directly.
func TestPodTroublesAreToldInTheUsersTerms(t *testing.T) {
	now := time.Unix(1e9, 0)
	container := func(state corev1.ContainerState) corev1.PodStatus {
		return corev1.PodStatus{Phase: corev1.PodPending, ContainerStatuses: []corev1.ContainerStatus{{Name: "main", Image: "web", State: state}}}
	}
	waiting := func(reason, message string) corev1.PodStatus {
		return container(corev1.ContainerState{Waiting: &corev1.ContainerStateWaiting{Reason: reason, Message: message}})
	}
	runningFor := func(d time.Duration) corev1.PodStatus {
		return container(corev1.ContainerState{Running: &corev1.ContainerStateRunning{StartedAt: metav1.NewTime(now.Add(-d))}})
	}
	unschedulable := func(message string) corev1.PodStatus {
		return corev1.PodStatus{Conditions: []corev1.PodCondition{{Type: corev1.PodScheduled, Reason: corev1.PodReasonUnschedulable, Message: message}}}
	}
	killed := runningFor(0)
	killed.ContainerStatuses[0].RestartCount = 1
	killed.ContainerStatuses[0].LastTerminationState.Terminated = &corev1.ContainerStateTerminated{ExitCode: 137, Reason: "OOMKilled"}

	for _, tc := range []struct {
		name         string
		status       corev1.PodStatus
		event, claim string
		state        State
		reason       string
	}{
		{name: "a pull that backs off", status: waiting("ImagePullBackOff", "Back-off"), state: Failed, reason: "image web not found, or its registry refused the pull"},
		{name: "a missing Secret", status: waiting("CreateContainerConfigError", `secret "db" not found`), state: Failed, reason: "container main cannot start: Secret db is missing"},
		{
			name: "a missing volume source", status: waiting("ContainerCreating", ""), event: `MountVolume.SetUp failed for volume "v" : configmap "files" not found`,
			state: Failed, reason: "a volume cannot be mounted: ConfigMap files is missing",
		},
		{name: "a first crash", status: killed, state: Progressing, reason: "container main is in a crash loop; it last exited with code 137 (out of memory)"},
		{name: "a normal start", status: runningFor(time.Second), state: Progressing, reason: "running"},
		{name: "a failing probe", status: runningFor(time.Minute), state: Progressing, reason: "container main is running, but has not passed its readiness probe or finished starting"},
		{
			name: "no room", status: unschedulable("0/7 nodes are available: 2 node(s) had untolerated taint(s), 5 Insufficient cpu. preemption: 0/7 nodes are available: 7 No victims."),
			state: Progressing, reason: "unschedulable: Insufficient cpu, node(s) had untolerated taint(s)",
		},
		{
			name: "an unbound claim", status: unschedulable("0/1 nodes are available: pod has unbound immediate PersistentVolumeClaims."), claim: "data",
			state: Progressing, reason: "claim data is not bound to a volume; check its storage class",
		},
	} {
		t.Run(tc.name, func(t *testing.T) {
			s := newStore(func() time.Time { return now }, nil)
			pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Name: "p", UID: "p"}, Status: tc.status}
			pod.Spec.Volumes = []corev1.Volume{{VolumeSource: corev1.VolumeSource{PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{ClaimName: tc.claim}}}}
			p, c := trim(builtin("Pod"), pod), trim(builtin(claimKind), &corev1.PersistentVolumeClaim{ObjectMeta: metav1.ObjectMeta{Name: "data"}})
			s.put(nil, p)
			s.put(nil, c)
			s.put(nil, trim(builtin("Event"), &corev1.Event{
				InvolvedObject: corev1.ObjectReference{Kind: "Pod", Name: "p", UID: "p"}, LastTimestamp: metav1.NewTime(now), Reason: "FailedMount", Message: tc.event,
			}))
			equal(t, "health", s.health(p.key, "").Health, Health{p.Ref, tc.state, tc.reason, 0, 1})
			equal(t, "whether the unbound claim counts", s.health(c.key, "").State == Progressing, tc.claim != "")
		})
	}
}

func TestAPodThatAnEarlierStatefulSetLeftBehindIsDeleted(t *testing.T) {
	// With no controllers, nothing collects it.
	b := benchOn(t, cluster.New(t, cluster.Options{}))
	b.put("{apiVersion: v1, kind: ServiceAccount, metadata: {name: default}}",
		`{apiVersion: v1, kind: Pod, spec: {containers: [{name: main, image: db}]}, metadata: {name: db-0, labels: {`+b.labels()+`},
  ownerReferences: [{apiVersion: apps/v1, kind: StatefulSet, name: db, uid: earlier, controller: true}]}}`)
	b.want(b.workload("StatefulSet", "db", "", "image: db"))
	b.sync("created StatefulSet/db")
	b.ahead.Store(int64(time.Minute))
	b.sync("deleted Pod/db-0")
}
