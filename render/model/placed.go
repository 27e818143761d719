package model

// Placed is a commit laid out for one environment: what is copied, under which names,
// with its references followed and its addresses repointed.
type Placed struct {
	// Objects are copies, in declared order. Each points at its declared original.
	Objects []*Object
	// Workloads are the declared ones that run in this environment, with hand-made links folded in.
	Workloads []*Workload
	// Services holds every declared Service by its declared name, copied or not.
	Services map[string]*Service
	// Hosts maps each declared host that this environment serves to its URL here, with no path.
	Hosts map[string]string
	// EntryURL is the main entry, with no trailing slash. A preview has one even with no route.
	EntryURL string
	// Imports are the objects that the environment gets a live copy of, where they exist.
	Imports []Import
}

// Service is a declared Service as this environment's pods see it.
type Service struct {
	Declared *Object
	// Name is its short name here.
	Name  string
	Ports []int32
	// Copied is false for an alias to the baseline's.
	Copied   bool
	Headless bool
	// PublicURL is its route in this environment, if it has one.
	PublicURL string
	// OriginalNames are the host names that hostAliases point at its cluster IP, in full mode.
	OriginalNames []string
}

// Import is a ConfigMap or Secret of another namespace that is copied and kept in step.
type Import struct {
	// From may hold a glob in its name. A match is not copied over an object of the environment.
	From LiveKey
	// As is the copy's name. When it is empty, Settings.ObjectName gives it.
	As string
}

// LiveKey identifies a ConfigMap or Secret in the cluster.
type LiveKey struct {
	Namespace string
	Kind      string
	Name      string
}

// Live is the content of a ConfigMap or Secret in the cluster.
type Live struct {
	// Type is a Secret's type.
	Type string
	// Data holds plain text, not base64.
	Data map[string]string
	// BinaryData is a ConfigMap's; no variable can read it.
	BinaryData map[string][]byte
}

// Needs lists the facts that a plan must be given.
type Needs struct {
	// Live may hold globs in its names.
	Live   []LiveKey
	Claims bool
}

// Facts is what the cluster says at one moment.
type Facts struct {
	// Offline says that there is no cluster, so what is absent here is unknown and not missing.
	Offline bool
	// Live holds the needed objects that exist.
	Live map[LiveKey]*Live
	// ClusterIPs holds the addresses of the environment's Services, by their names here.
	ClusterIPs map[string][]string
	// Claims names the environment's volume claims.
	Claims []string
	// Entropy is fresh random bytes, from which new passwords are drawn.
	Entropy []byte
}
