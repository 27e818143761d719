package render

import "offshoot.dev/offshoot/render/model"

// Record is what one Bind must remember for the next. It holds secrets.
// It is stored, so its JSON form changes only with a migration. The zero value is a first deploy.
type Record struct {
	// Generated holds the values made for each Secret, by its declared name.
	Generated map[string]Credentials `json:"generated,omitempty"`
}

// Credentials are the generated values of one Secret.
type Credentials struct {
	Values map[string]string `json:"values"`
	// Guards is the workload whose stored data they unlock.
	Guards model.WorkloadID `json:"guards,omitempty"`
}
