#include "methods/registry.h"

#include "methods/advice.h"

#include <string.h>

#define METHODS(ROW)                                                                               \
    ROW(krr)                                                                                       \
    ROW(gp)                                                                                        \
    ROW(svc)                                                                                       \
    ROW(svr)                                                                                       \
    ROW(oneclass)                                                                                  \
    ROW(logistic)                                                                                  \
    ROW(huber)                                                                                     \
    ROW(quantile)                                                                                  \
    ROW(fisher)                                                                                    \
    ROW(eigen)                                                                                     \
    ROW(kpca)                                                                                      \
    ROW(spectral)                                                                                  \
    ROW(kde)                                                                                       \
    ROW(psd)                                                                                       \
    ROW(gram)

#define DECLARE_METHOD(name) extern const struct method name##_method;
METHODS(DECLARE_METHOD)

const struct method *method_at(int64_t index) {
#define METHOD_ADDRESS(name) &name##_method,
    static const struct method *const methods[] = {METHODS(METHOD_ADDRESS) NULL};
    return methods[min64(index, COUNT_OF(methods) - 1)];
}

const struct method *method_named(const char *name) {
    for (int64_t i = 0; method_at(i); i++)
        if (strcmp(method_at(i)->kind.name, name) == 0)
            return method_at(i);
    return NULL;
}

static const struct model_kind *find_kind(const char *name) {
    const struct method *method = method_named(name);
    return method ? &method->kind : NULL;
}

model *method_load_model(const options *opts, const char *path) {
    return method_load_image(opts, path, NULL);
}

model *method_load_image(const options *opts, const char *path, const struct archive_image *image) {
    model *m = model_load(opts, path, image, find_kind);
    if (m)
        advise_for(m->ctx, method_named(m->kind->name));
    return m;
}

bool method_check_prediction(const options *opts, const model *m) {
    for (int64_t i = 0; method_at(i); i++) {
        const struct method *owner = method_at(i);
        if (!owner->prediction_options || &owner->kind == m->kind)
            continue;
        for (const struct option *option = owner->prediction_options; option->name; option++)
            if (option_given(opts, option->name))
                return fail(m->ctx, MERCER_ERROR_USAGE,
                            "--%s is for %s, but %s was fitted by %s; leave it out", option->name,
                            owner->model_noun, m->name, m->kind->name);
    }
    return true;
}
