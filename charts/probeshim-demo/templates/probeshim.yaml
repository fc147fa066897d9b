{{ include "probeshim.objects" . }}
