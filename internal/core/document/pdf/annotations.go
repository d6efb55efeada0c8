package pdf

import (
	"strings"

	"github.com/klippa-app/go-pdfium/enums"
	"github.com/klippa-app/go-pdfium/references"
	"github.com/klippa-app/go-pdfium/requests"
	"github.com/klippa-app/go-pdfium/structs"
)

// annotations returns what was typed onto the page or into its form fields, at the place where it stands, and the
// page's comments. None of that is part of a page's own text.
func (p *page) annotations() (fields []span, comments []string) {
	for i := range must(p.pdfium.FPDFPage_GetAnnotCount(&requests.FPDFPage_GetAnnotCount{Page: p.page})).Count {
		found, err := p.pdfium.FPDFPage_GetAnnot(&requests.FPDFPage_GetAnnot{Page: p.page, Index: i})
		if err != nil {
			continue
		}
		annotation, text := found.Annotation, ""
		switch must(p.pdfium.FPDFAnnot_GetSubtype(&requests.FPDFAnnot_GetSubtype{Annotation: annotation})).Subtype {
		case enums.FPDF_ANNOT_SUBTYPE_LINK, enums.FPDF_ANNOT_SUBTYPE_POPUP:
		case enums.FPDF_ANNOT_SUBTYPE_WIDGET:
			text = p.fieldValue(annotation)
		case enums.FPDF_ANNOT_SUBTYPE_FREETEXT:
			text = p.entry(annotation, "Contents")
		default:
			if comment := p.entry(annotation, "Contents"); comment != "" {
				comments = append(comments, "[Comment: "+comment+"]")
			}
		}
		if at, err := p.pdfium.FPDFAnnot_GetRect(&requests.FPDFAnnot_GetRect{Annotation: annotation}); err == nil && text != "" {
			b := p.box(at.Rect.Left, at.Rect.Bottom, at.Rect.Right, at.Rect.Top)
			b.bottom = min(b.bottom, b.top+20) // a tall field starts on its first line
			fields = append(fields, span{box: b, text: text})
		}
		_, _ = p.pdfium.FPDFPage_CloseAnnot(&requests.FPDFPage_CloseAnnot{Annotation: annotation})
	}
	return fields, comments
}

func (p *page) entry(annotation references.FPDF_ANNOTATION, key string) string {
	value, err := p.pdfium.FPDFAnnot_GetStringValue(&requests.FPDFAnnot_GetStringValue{Annotation: annotation, Key: key})
	if err != nil {
		return ""
	}
	return strings.Join(strings.Fields(value.Value), " ")
}

func (p *page) fieldValue(annotation references.FPDF_ANNOTATION) string {
	if p.form == "" {
		p.form = must(p.pdfium.FPDFDOC_InitFormFillEnvironment(&requests.FPDFDOC_InitFormFillEnvironment{Document: p.ref, FormFillInfo: unattended()})).FormHandle
	}
	kind, err := p.pdfium.FPDFAnnot_GetFormFieldType(&requests.FPDFAnnot_GetFormFieldType{FormHandle: p.form, Annotation: annotation})
	switch state := p.entry(annotation, "AS"); {
	case err != nil: // the document's form does not list the field
		return p.entry(annotation, "V")
	case kind.FormFieldType == enums.FPDF_FORMFIELD_TYPE_PUSHBUTTON, kind.FormFieldType == enums.FPDF_FORMFIELD_TYPE_SIGNATURE:
		return ""
	case kind.FormFieldType != enums.FPDF_FORMFIELD_TYPE_CHECKBOX && kind.FormFieldType != enums.FPDF_FORMFIELD_TYPE_RADIOBUTTON:
	case state == "" || state == "Off":
		return "[ ]"
	default:
		return "[x]"
	}
	value, err := p.pdfium.FPDFAnnot_GetFormFieldValue(&requests.FPDFAnnot_GetFormFieldValue{FormHandle: p.form, Annotation: annotation})
	if err != nil {
		return ""
	}
	return strings.Join(strings.Fields(value.FormFieldValue), " ")
}

// unattended returns the callbacks that PDFium requires of a viewer, for a form that nobody looks at.
func unattended() structs.FPDF_FORMFILLINFO {
	return structs.FPDF_FORMFILLINFO{
		FFI_Invalidate:         func(references.FPDF_PAGE, float64, float64, float64, float64) {},
		FFI_SetCursor:          func(enums.FXCT) {},
		FFI_SetTimer:           func(int, func(int)) int { return 0 },
		FFI_KillTimer:          func(int) {},
		FFI_GetLocalTime:       func() structs.FPDF_SYSTEMTIME { return structs.FPDF_SYSTEMTIME{} },
		FFI_GetPage:            func(references.FPDF_DOCUMENT, int) *references.FPDF_PAGE { return nil },
		FFI_GetRotation:        func(references.FPDF_PAGE) enums.FPDF_PAGE_ROTATION { return 0 },
		FFI_ExecuteNamedAction: func(string) {},
	}
}
