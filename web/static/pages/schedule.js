// A job's schedule in words, and as the fields of a form.
import { count, dateTime } from "../lib/format.js";

/** @typedef {{kind: string, at?: string, everyMs?: number, expr?: string, tz?: string}} Schedule */
/** @typedef {Record<"repeat" | "time" | "days" | "every" | "unit" | "at" | "expr" | "tz", string>} ScheduleFields */

/** The choices of days, each with its value for the last field of a cron expression. */
export const dayChoices = [
  ["*", "Every day"], ["1-5", "Weekdays"], ["0,6", "Weekends"], ["1", "Mondays"], ["2", "Tuesdays"], ["3", "Wednesdays"],
  ["4", "Thursdays"], ["5", "Fridays"], ["6", "Saturdays"], ["0", "Sundays"],
];

/** @type {Record<string, number>} */
export const units = { day: 86_400_000, hour: 3_600_000, minute: 60_000, second: 1000 };

/** A time as an input of type datetime-local takes it. @param {number} ms */
const localTime = (ms) => new Date(ms - new Date(ms).getTimezoneOffset() * units.minute).toISOString().slice(0, 16);

/** Returns the form fields for a schedule. The fields for other kinds of schedule get default values. @param {Schedule} schedule @returns {ScheduleFields} */
export function fieldsOf({ kind, at, everyMs = units.hour, expr = "", tz = "" }) {
  const [, minute = "0", hour = "8", day] = /^(\d\d?) (\d\d?) \* \* (\S+)$/.exec(expr) ?? [];
  const daily = dayChoices.some(([choice]) => choice === day);
  const unit = Object.keys(units).find((name) => everyMs % units[name] === 0) ?? "second";
  return {
    repeat: daily ? "daily" : kind, time: `${hour.padStart(2, "0")}:${minute.padStart(2, "0")}`, days: daily ? day : "*",
    every: String(everyMs / units[unit]), unit, at: localTime(at ? Date.parse(at) : Date.now() + units.hour), expr, tz,
  };
}

/** @param {ScheduleFields} fields @returns {Schedule} */
export function scheduleOf({ repeat, time, days, every, unit, at, expr, tz }) {
  if (repeat === "every") return { kind: "every", everyMs: Math.round(Number(every) * units[unit]) };
  if (repeat === "at") return { kind: "at", at: new Date(at).toISOString() };
  const [hour, minute] = time.split(":").map(Number);
  return { kind: "cron", expr: repeat === "daily" ? `${minute} ${hour} * * ${days}` : expr, tz: tz.trim() };
}

const weekdays = ["Sunday", "Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday"];
const ordinals = ["first", "second", "third", "fourth", "fifth"];

/** Words for an expression that picks one day of each month with L, W or #, or else "". @param {string} expr */
function describeMonthly(expr) {
  const [, minute, hour, date, weekday] = /^(\d\d?) (\d\d?) (\S+) \* (\S+)$/.exec(expr.toUpperCase().replaceAll("?", "*")) ?? [];
  const [, name = "", place] = (date === "*" && /^([0-7]|[A-Z]{3})(?:#([1-5])|#?L)$/.exec(weekday)) || [];
  const named = name && (weekdays[Number(name) % 7] ?? weekdays.find((day) => day.toUpperCase().startsWith(name)));
  let day = named ? `${ordinals[Number(place) - 1] ?? "last"} ${named}` : "";
  if (weekday === "*") {
    if (date === "L") day = "last day";
    else if (date === "LW") day = "last weekday";
    else if (/^\d+W$/.test(date)) day = `weekday nearest to day ${date.slice(0, -1)}`;
  }
  return day && `The ${day} of each month at ${hour.padStart(2, "0")}:${minute.padStart(2, "0")}`;
}

/** @param {Schedule} schedule @param {string} [zone] The user's time zone. */
export function describeSchedule(schedule, zone) {
  const { repeat, time, days, every, unit, expr, tz } = fieldsOf(schedule);
  if (schedule.at) return `Once, on ${dateTime(schedule.at, zone)}`;
  if (repeat === "every") return `Every ${every === "1" ? unit : count(Number(every), unit)}`;
  const when = repeat === "daily" ? `${Object.fromEntries(dayChoices)[days]} at ${time}` : describeMonthly(expr) || expr;
  return tz ? `${when} (${tz})` : when;
}
