/* Private: the helpers of `setup` that say what features mean. They only add to the description.
 * The host checks the names in it, as it does for a game in Python. */
#ifndef ENTITY_GYM_CPU_HINTS_H
#define ENTITY_GYM_CPU_HINTS_H

#include "setup.h"

/* Starts the entry of a hint about a type. The caller adds its values, and "],". */
EG__COLD void eg__begin_hint(eg_setup *setup, const char *hint, int type) {
    char helper[32];
    snprintf(helper, sizeof helper, "eg_%s", hint);
    eg__json(setup, "[\"%s\",", hint);
    eg__json_text(setup, eg__declared_type(setup, helper, type));
}

EG__COLD void eg__hint(eg_setup *setup, const char *hint, int type, const char *const *names,
                       int count) {
    eg__begin_hint(setup, hint, type);
    eg__json_end_with(setup, names, count);
}

EG__API void eg_position(eg_setup *setup, int type, const char *x, const char *y) {
    eg__hint(setup, "position", type, EG__LIST(char *, x, y));
}

EG__API void eg_extent(eg_setup *setup, int type, const char *half_width, const char *half_height) {
    eg__hint(setup, "extent", type, EG__LIST(char *, half_width, half_height));
}

EG__API void eg_heading(eg_setup *setup, int type, const char *radians) {
    eg__hint(setup, "heading", type, &radians, 1);
}

EG__API void eg_heading_vector(eg_setup *setup, int type, const char *x, const char *y) {
    eg__hint(setup, "heading", type, EG__LIST(char *, x, y));
}

EG__API void eg_anchor(eg_setup *setup, int type, int anchor) {
    const char *name = eg__declared_type(setup, "eg_anchor", anchor);
    eg__hint(setup, "anchor", type, &name, 1);
}

EG__API void eg_categories(eg_setup *setup, int type, const char *feature,
                           const char *const *labels, int count) {
    eg__begin_hint(setup, "categories", type);
    eg__json(setup, ",");
    eg__json_text(setup, feature);
    eg__json_end_with(setup, labels, count);
}

EG__API void eg_grid_categories(eg_setup *setup, int grid, const char *channel,
                                const char *const *labels, int count) {
    eg__require_declared(setup, "eg_grid_categories", "grid", grid, setup->spaces.num_grids);
    eg__json(setup, "[\"grid categories\",");
    eg__json_text(setup, setup->spaces.grids[grid].name);
    eg__json(setup, ",");
    eg__json_text(setup, channel);
    eg__json_end_with(setup, labels, count);
}

EG__API void eg_bounds(eg_setup *setup, double left, double bottom, double right, double top) {
    const double edges[] = {left, bottom, right, top};
    eg__json(setup, "[\"bounds\"");
    for (int i = 0; i < 4; i++) eg__json_real(setup, edges[i]);
    eg__json(setup, "],");
}

#endif
