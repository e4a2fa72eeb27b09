/* The extension's settings. */
#ifndef PAGESUM_SETTINGS_H
#define PAGESUM_SETTINGS_H

typedef struct Settings {
    bool is_enabled;
    bool uses_batches;
    int min_rows;
} Settings;

extern Settings settings;

void define_settings(void);

#endif
